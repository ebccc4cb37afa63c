# Table 3 of Pasqualino et al. 2022: the methods of Table 2 on a source translated by CycleGAN.
title: "Table 3: feature alignment with CycleGAN"

detector: {type: retinanet}
translator: {type: cyclegan}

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
  mda_retinanet_st:
    aligners: [{type: grl}]
    pseudo_labeler: {type: threshold_schedule, thresholds: [0.75, 0.8, 0.85, 0.9]}
  faster_rcnn_oracle_h:
    detector: {type: faster_rcnn}
    translator: null
    oracle: [0]
  faster_rcnn_oracle_g:
    detector: {type: faster_rcnn}
    translator: null
    oracle: [1]
  retinanet_oracle_h:
    translator: null
    oracle: [0]
  retinanet_oracle_g:
    translator: null
    oracle: [1]

published:
  citation: Pasqualino, Furnari and Farinella, CVIU 2022, Table 3, on OBJ-MDA
  ap50:
    faster_rcnn: {HoloLens: 15.34, GoPro: 63.60}
    retinanet: {HoloLens: 31.43, GoPro: 69.59}
    da_faster_rcnn: {HoloLens: 32.13, GoPro: 65.19}
    strong_weak: {HoloLens: 41.11, GoPro: 66.45}
    cdssl: {HoloLens: 53.06, GoPro: 71.17}
    da_retinanet: {HoloLens: 52.07, GoPro: 71.14}
    mda_retinanet: {HoloLens: 58.11, GoPro: 71.39}
    mda_retinanet_st: {HoloLens: 66.64, GoPro: 72.22}
    faster_rcnn_oracle_h: {HoloLens: 91.97, GoPro: 76.88}
    faster_rcnn_oracle_g: {HoloLens: 68.65, GoPro: 89.21}
    retinanet_oracle_h: {HoloLens: 92.44, GoPro: 77.96}
    retinanet_oracle_g: {HoloLens: 69.70, GoPro: 89.69}
