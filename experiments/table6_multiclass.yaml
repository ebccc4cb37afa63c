# Table 6 of Pasqualino et al. 2022: the baselines with multi-class discriminators.
title: "Table 6: multi-class baselines"

detector: {type: retinanet}

variants:
  da_faster_rcnn:
    detector: {type: faster_rcnn}
    aligners: [{type: da_faster, domains: multiclass}]
  strong_weak:
    detector: {type: faster_rcnn, freeze: none}
    aligners: [{type: strong_weak, domains: multiclass}]
  mda_retinanet:
    aligners: [{type: grl}]

published:
  citation: Pasqualino, Furnari and Farinella, CVIU 2022, Table 6, on OBJ-MDA
  ap50:
    da_faster_rcnn: {HoloLens: 13.79, GoPro: 48.35}
    strong_weak: {HoloLens: 29.52, GoPro: 49.06}
    mda_retinanet: {HoloLens: 34.97, GoPro: 50.81}
