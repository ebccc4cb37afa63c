# Table 2 of Pasqualino et al. 2022: baselines, feature alignment and oracles.
title: "Table 2: feature alignment"

detector: {type: retinanet}

variants:
  faster_rcnn:
    detector: {type: faster_rcnn}
  retinanet: {}
  da_faster_rcnn:
    detector: {type: faster_rcnn}
    aligners: [{type: da_faster}]
  strong_weak:
    detector: {type: faster_rcnn, freeze: none}
    aligners: [{type: strong_weak}]
  cdssl:  # a reconstruction; see docs/methods.md
    detector: {type: faster_rcnn}
    pseudo_labeler: {type: threshold_schedule, thresholds: [0.6, 0.7, 0.8], source_weight: 1, target_weight: 0.17}
  da_retinanet:
    aligners: [{type: da_retinanet}]
  mda_retinanet:
    aligners: [{type: grl}]
  mda_retinanet_paper:  # the authors' discriminator; `grl` has dafw's `moments` by default
    aligners: [{type: grl, discriminator: paper, weight: 0.2}]
  mda_retinanet_st:
    aligners: [{type: grl}]
    pseudo_labeler: {type: threshold_schedule, thresholds: [0.75, 0.8, 0.85, 0.9]}
  faster_rcnn_oracle_h:
    detector: {type: faster_rcnn}
    oracle: [0]
  faster_rcnn_oracle_g:
    detector: {type: faster_rcnn}
    oracle: [1]
  retinanet_oracle_h:
    oracle: [0]
  retinanet_oracle_g:
    oracle: [1]

published:
  citation: Pasqualino, Furnari and Farinella, CVIU 2022, Table 2, on OBJ-MDA
  ap50:
    faster_rcnn: {HoloLens: 7.61, GoPro: 30.39}
    retinanet: {HoloLens: 14.10, GoPro: 37.13}
    da_faster_rcnn: {HoloLens: 10.53, GoPro: 48.23}
    strong_weak: {HoloLens: 26.68, GoPro: 48.55}
    cdssl: {HoloLens: 28.66, GoPro: 45.33}
    da_retinanet: {HoloLens: 31.63, GoPro: 48.37}
    mda_retinanet: {HoloLens: 34.97, GoPro: 50.81}
    mda_retinanet_paper: {HoloLens: 34.97, GoPro: 50.81}
    mda_retinanet_st: {HoloLens: 54.36, GoPro: 59.51}
    faster_rcnn_oracle_h: {HoloLens: 91.97, GoPro: 76.88}
    faster_rcnn_oracle_g: {HoloLens: 68.65, GoPro: 89.21}
    retinanet_oracle_h: {HoloLens: 92.44, GoPro: 77.96}
    retinanet_oracle_g: {HoloLens: 69.70, GoPro: 89.69}
