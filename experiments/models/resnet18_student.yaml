# For `dafw adapt`: its usual result becomes the teacher of a small, fast detector.
variants:
  source_only:
    detector: &detector {type: retinanet, backbone: resnet18, freeze: c2}
    train: &train {steps: 600, lr: 1.0e-3, weight_decay: 1.0e-4, source_batch: 1, target_batch: 1}
  adapted:
    detector: *detector
    train: *train
    aligners: []
    teacher: {variant: teacher}
    pseudo_labeler: {type: close_up, source_weight: 0.5, regress: true}
  teacher: {}
