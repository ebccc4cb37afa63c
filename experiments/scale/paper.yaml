# The scale of Pasqualino et al. 2022; where the paper is silent, its released code decides.
data:
  image_size: [720, 1280]

detector: {backbone: resnet50, weights: pretrained, width: 256, freeze: c2, max_detections: 100}

train:
  steps: 60000
  optimizer: sgd
  lr: 2.0e-4
  backbone_lr_factor: 1
  weight_decay: 1.0e-3
  warmup: 0.0167
  decay: step
  decay_step: 30000
  clip_norm: null
  augment: {flip: true, zoom: [1, 1], colour: 0}

defaults:
  retinanet: {anchor_scale: 4, tower_depth: 4, tower_init: paper, p6_input: c5, candidates: 1000}
  faster_rcnn: {anchor_scale: 8, head_width: 1024, candidates: 2000, proposals: 1000, sampled_regions: 512}
  grl: {discriminator: paper, weight: 0.2, max_lambda: 0.5}
  da_retinanet: {strength: 1, standardize: false}
  da_faster: {strength: 0.1, standardize: false}
  strong_weak: {strength: 1, weight: 1}
  threshold_schedule:
    steps: 20000
    restart: true
    lr_factor: 1
    source_weight: 0.33
    target_weight: 0.33
    ignore_above: null
  cyclegan:
    steps: 3077040  # 60 passes over OBJ-MDA's 51,284 synthetic images
    batch: 1
    crop: 256
    width: 64
    blocks: 9
    discriminator_layers: 3
    skip: false
    cycle_weight: 10
    identity_weight: 5
    lr: 2.0e-4
    keep_source: false
