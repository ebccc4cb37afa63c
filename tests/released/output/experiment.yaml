title: Adaptation
data:
  image_size: [64, 96]
  source:
    name: source
    train: {path: '${DATA}/sim', images: null, split: null, pattern: null, 
        stride: null, seed: null}
    test: null
    oracle_labels: null
  targets:
  - name: dusk
    train: {path: '${DATA}/dusk/train', images: null, split: null, pattern: 
        null, stride: null, seed: null}
    test: {path: '${DATA}/dusk/test.json', images: null, split: null, 
        pattern: null, stride: null, seed: null}
    oracle_labels: null
  - name: fog
    train: {path: '${DATA}/fog/train', images: null, split: null, pattern: 
        null, stride: null, seed: null}
    test: null
    oracle_labels: null
  gallery: room
  classes: {}
detector: {type: box_probe, weights: null, score_threshold: 0.005, nms_iou: 0.5, 
    max_detections: 3, backbone: vit_tiny_patch16_224, width: 8, fine: true}
translator: null
teacher: null
checkpoint: last
adapt_to: null
oracle: []
same_steps_as: null
runtime: {device: auto, workers: null, checkpoint_seconds: 60.0, 
    feature_cache_gb: 20.0}
seeds: [0]
variants:
  source_only:
    aligners: []
    pseudo_labeler: null
    train:
      steps: 4
      source_batch: 8
      target_batch: 2
      optimizer: adamw
      lr: 0.002
      backbone_lr_factor: 0.15
      weight_decay: 0.05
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
  adapted:
    aligners:
    - {type: mean_shift, domains: multiclass, share: 0.75, only_naming: true}
    pseudo_labeler:
      type: magnifier
      steps: null
      restart: false
      lr_factor: 0.5
      source_weight: 1.0
      target_weight: 0.5
      regress: true
      classify: false
      views:
      - {flip: false, zoom: 1.5}
      calibrate: true
      passes: 2
      empty_is_background: false
      num_rounds: 1
      ignore_share: 0.4
    train:
      steps: 3
      source_batch: 8
      target_batch: 2
      optimizer: adamw
      lr: 0.002
      backbone_lr_factor: 0.15
      weight_decay: 0.05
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
