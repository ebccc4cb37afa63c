# What self-training adds to alignment.
title: Self-training after alignment

detector: {type: retinanet, backbone: resnet18}
seeds: [0]

variants:
  source_only: {}
  mda_c3:
    aligners: [{type: grl, levels: [c3], domains: multiclass}]
  mda_c3_st:
    aligners: [{type: grl, levels: [c3], domains: multiclass}]
    pseudo_labeler: {type: threshold_schedule}
