# Does the authors' discriminator hold with their optimiser? For the set `suite/thermal`.
title: The paper's discriminator under the paper's optimiser

data:
  image_size: [480, 640]
  source: {name: visible, train: "${DATA}/msrs-thermal/visible/train.json"}
  targets:
    - name: thermal
      train: ${DATA}/msrs-thermal/thermal/train
      test: ${DATA}/msrs-thermal/thermal/test.json

detector: {type: retinanet, backbone: resnet18, freeze: c2, anchor_scale: 2}

# Their 1,000 steps of warm-up. Their rate falls only after 30,000.
train:
  steps: 3000
  optimizer: sgd
  lr: 2.0e-4
  backbone_lr_factor: 1
  weight_decay: 1.0e-3
  warmup: 0.333
  decay: none
  clip_norm: null

variants:
  source_only: {}
  mda_c3_paper:
    aligners: [{type: grl, levels: [c3], discriminator: paper, weight: 0.2}]
