data:
  image_size: [64, 96]
  source:
    name: sim
    train: {path: '${DATA}/sim/train.json', images: null, split: null, 
        pattern: null, stride: null, seed: null}
    test: {path: '${DATA}/sim/test.json', images: null, split: null, pattern: 
        null, stride: null, seed: null}
    oracle_labels: null
  targets:
  - name: dusk
    train: {path: '${DATA}/dusk/train.json', images: null, split: null, 
        pattern: null, stride: null, seed: null}
    test: {path: '${DATA}/dusk/test.json', images: null, split: null, 
        pattern: null, stride: null, seed: null}
    oracle_labels: null
  - name: fog
    train: {path: '${DATA}/fog/train', images: null, split: null, pattern: 
        null, stride: null, seed: null}
    test: {path: '${DATA}/fog/test.json', images: null, split: null, pattern: 
        null, stride: null, seed: null}
    oracle_labels: null
  gallery: room
  classes: {}
detector: {type: retinanet, weights: null, score_threshold: 0.05, nms_iou: 0.5, 
    max_detections: 500, backbone: resnet18, freeze: c5, width: 8, anchor_scale: 
    3.0, tower_depth: 1, tower_init: he, p6_input: p5, normalize: batch, 
    candidates: 3000}
aligners:
- type: grl
  domains: multiclass
  levels: [p3]
  discriminator: moments
  penalty: 10.0
  weight: 1.2
  max_lambda: 0.5
translator: null
pseudo_labeler: null
teacher: null
train:
  steps: 3
  source_batch: 2
  target_batch: 2
  optimizer: adamw
  lr: 0.001
  backbone_lr_factor: 0.15
  weight_decay: 0.0001
  warmup: 0.1
  decay: cosine
  decay_step: 30000
  clip_norm: 10.0
  mixed_precision: true
  compile: null
  augment:
    flip: true
    zoom: [1.0, 1.0]
    stretch: 1.0
    colour: 0.0
checkpoint: last
adapt_to: null
oracle: []
same_steps_as: null
runtime: {device: auto, workers: null, checkpoint_seconds: 60.0, 
    feature_cache_gb: 20.0}
seeds: [0]
variants:
  aligned: {}
