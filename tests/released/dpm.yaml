data:
  image_size: [128, 192]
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
detector: {type: dpm, weights: null, components: 1, parts: 2, root_cells: 25, 
    levels_per_octave: 3, shortlist: 128, c: 0.05, root_rounds: 1, part_rounds: 
    1, rivalry: 0.0, min_score: -1.2}
aligners: []
translator: null
pseudo_labeler:
  type: expansion
  steps: null
  restart: false
  lr_factor: 1.0
  source_weight: 1.0
  target_weight: 0.5
  regress: true
  classify: true
  views:
  - {flip: false, zoom: 1.0}
  calibrate: false
  passes: null
  empty_is_background: false
  min_score: 0.31
  margin: 0.0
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
adapt_to: [fog]
oracle: []
same_steps_as: null
runtime: {device: auto, workers: null, checkpoint_seconds: 60.0, 
    feature_cache_gb: 20.0}
seeds: [0]
variants:
  source_only: {}
