# Table 4 of Pasqualino et al. 2022: where the discriminators go, and how many classes they have.
title: "Table 4: levels and discriminators"

detector: {type: retinanet}

variants:
  retinanet: {}
  da_c5:
    aligners: [{type: grl, levels: [c5], domains: binary}]
  mda_c5:
    aligners: [{type: grl, levels: [c5], domains: multiclass}]
  mda_p5:
    aligners: [{type: grl, levels: [p5], domains: multiclass}]
  da_c4:
    aligners: [{type: grl, levels: [c4], domains: binary}]
  mda_c4:
    aligners: [{type: grl, levels: [c4], domains: multiclass}]
  mda_p4:
    aligners: [{type: grl, levels: [p4], domains: multiclass}]
  da_c3:
    aligners: [{type: grl, levels: [c3], domains: binary}]
  mda_c3:
    aligners: [{type: grl, levels: [c3], domains: multiclass}]
  mda_p3:
    aligners: [{type: grl, levels: [p3], domains: multiclass}]
  da_c3c4:
    aligners: [{type: grl, levels: [c3, c4], domains: binary}]
  mda_c3c4:
    aligners: [{type: grl, levels: [c3, c4], domains: multiclass}]
  mda_p3p4:
    aligners: [{type: grl, levels: [p3, p4], domains: multiclass}]
  da_c3c4c5:
    aligners: [{type: grl, levels: [c3, c4, c5], domains: binary}]
  mda_c3c4c5:
    aligners: [{type: grl, levels: [c3, c4, c5], domains: multiclass}]
  mda_p3p4p5:
    aligners: [{type: grl, levels: [p3, p4, p5], domains: multiclass}]

published:
  citation: Pasqualino, Furnari and Farinella, CVIU 2022, Table 4, on OBJ-MDA
  ap50:
    retinanet: {HoloLens: 14.10}
    da_c5: {HoloLens: 15.84}
    mda_c5: {HoloLens: 19.54}
    mda_p5: {HoloLens: 16.29}
    da_c4: {HoloLens: 16.38}
    mda_c4: {HoloLens: 19.88}
    mda_p4: {HoloLens: 17.01}
    da_c3: {HoloLens: 28.61}
    mda_c3: {HoloLens: 34.97}
    mda_p3: {HoloLens: 31.44}
    da_c3c4: {HoloLens: 30.52}
    mda_c3c4: {HoloLens: 34.09}
    mda_p3p4: {HoloLens: 30.85}
    da_c3c4c5: {HoloLens: 31.04}
    mda_c3c4c5: {HoloLens: 32.11}
    mda_p3p4p5: {HoloLens: 30.18}
