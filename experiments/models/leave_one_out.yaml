# For `dafw adapt`: its recipe with one part left out, changed or added at a time.
variants:
  no_zoom: {train: {augment: {zoom: [1, 1]}}}
  no_stretch: {train: {augment: {stretch: 1}}}
  no_fine_level: {detector: {fine: false}}
  retinanet_head: {detector: {type: retinanet}}
  resnet18: {detector: {type: retinanet, backbone: resnet18}, train: {lr: 1.0e-3}}
  self_trained: {pseudo_labeler: {type: auto_threshold, lr_factor: 0.5}}
