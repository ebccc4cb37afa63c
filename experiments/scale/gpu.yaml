# What `dafw adapt` changes on a GPU: the backbone learns, on fresh pictures.
train: {steps: 600, source_batch: 8, pool: null, lr: 1.0e-3, backbone_lr_factor: 0.04}
previewed: 500

defaults:
  box_probe: {backbone: {type: vit, learning_blocks: 12}, width: 128}
  mosaic: {size: 512}
