# The recipe of `dafw adapt` on a CPU. The command adds the data, and picks the sizes and the steps.
title: Adaptation

detector: {type: box_probe}
transforms: [{type: recolour}, {type: mosaic}]
pseudo_labeler: {type: close_up}
train: {steps: 600, source_batch: 4, pool: 96, lr: 2.0e-3, weight_decay: 0.05}
working_threshold: true
previewed: 48

defaults:
  box_probe: {backbone: {type: vit, depths: 4}, refine: true, box_voting: true, whole_image: false}

variants:
  source_only:
    aligners: []
    translator: null
    pseudo_labeler: null
    teacher: null
    use_labels: false
    same_steps_as: adapted
  adapted: {}
