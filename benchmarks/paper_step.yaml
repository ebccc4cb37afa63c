# The training step of Pasqualino et al. 2022, for timing. Set data.image_size and train.steps.
title: The paper's step

gap: false

data: {gallery: close_ups, image_size: [256, 448]}

detector:
  type: retinanet
  backbone: resnet50
  weights: null  # a step costs the same, and nothing is downloaded
  freeze: c2
  width: 256
  tower_depth: 4
  tower_init: paper
  p6_input: c5

train:
  steps: 8
  source_batch: 4
  target_batch: 2
  optimizer: sgd
  lr: 2.0e-4
  backbone_lr_factor: 1
  weight_decay: 1.0e-3
  decay: none
  clip_norm: null

variants:
  mda_c3:
    aligners: [{type: grl, levels: [c3], domains: multiclass, discriminator: paper, weight: 0.2}]
