# Table 7 of Pasqualino et al. 2022: adapting to one camera or to both.
title: "Table 7: one target at a time"

detector: {type: retinanet}

variants:
  retinanet: {}
  da_retinanet_h:
    aligners: [{type: da_retinanet}]
    adapt_to: [0]
  da_retinanet_g:
    aligners: [{type: da_retinanet}]
    adapt_to: [1]
  mda_retinanet:
    aligners: [{type: grl}]

published:
  citation: Pasqualino, Furnari and Farinella, CVIU 2022, Table 7, on OBJ-MDA
  ap50:
    retinanet: {HoloLens: 14.10, GoPro: 37.13}
    da_retinanet_h: {HoloLens: 31.01, GoPro: 36.60}
    da_retinanet_g: {HoloLens: 21.63, GoPro: 45.86}
    mda_retinanet: {HoloLens: 34.97, GoPro: 50.81}
