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
detector: {type: faster_rcnn, weights: null, score_threshold: 0.05, nms_iou: 0.5,
  max_detections: 500, backbone: resnet18, freeze: none, width: 8, anchor_scale: 
    3.0, head_width: 16, candidates: 300, proposals: 300, sampled_anchors: 256, 
    sampled_regions: 64}
aligners:
- {type: strong_weak, domains: binary, local_level: c2, global_level: c4, 
    strength: 1.0, weight: 0.1, gamma: 5.0, width: 128, context: true}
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
