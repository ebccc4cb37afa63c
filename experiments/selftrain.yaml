# What self-training adds to alignment.
title: Self-training after alignment

detector: {type: retinanet, backbone: resnet18}
seeds: [0]

variants:
  mda_c3:
    aligners: [{type: grl, levels: [c3], domains: multiclass}]
  mda_c3_st:
    aligners: [{type: grl, levels: [c3], domains: multiclass}]
    pseudo_labeler: {type: threshold_schedule}
  # The rounds add steps, so these two get as many.
  mda_c3_longer:
    aligners: [{type: grl, levels: [c3], domains: multiclass}]
    same_steps_as: mda_c3_st
  source_only:
    same_steps_as: mda_c3_st
