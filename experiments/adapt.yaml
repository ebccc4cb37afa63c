# The recipe of `dafw adapt`, which adds the data and picks the sizes, the zoom and the steps.
title: Adaptation

detector: {type: box_probe}
aligners: [{type: mean_shift, only_naming: true}]
pseudo_labeler: {type: magnifier}
train: {lr: 2.0e-3, weight_decay: 0.05}

variants:
  source_only:
    {aligners: [], translator: null, pseudo_labeler: null, teacher: null, same_steps_as: adapted}
  adapted: {}
