# The recipe of `dafw adapt`, which adds the data and picks the sizes and the steps.
title: Adaptation

detector: {type: box_probe}
aligners: [{type: mean_shift, only_naming: true}]
pseudo_labeler: {type: magnifier}
train:
  lr: 2.0e-3
  weight_decay: 0.05
  augment: {zoom: [0.65, 1.5], stretch: 2}

variants:
  source_only:
    {aligners: [], translator: null, pseudo_labeler: null, teacher: null, same_steps_as: adapted}
  adapted: {}
