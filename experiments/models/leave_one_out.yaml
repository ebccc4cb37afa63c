# For `dafw adapt`: its recipe with one part left out or changed at a time.
variants:
  three_views: {pseudo_labeler: {views: [{}, {zoom: 0.7}, {zoom: 1.5}]}}
  two_rounds: {pseudo_labeler: {num_rounds: 2}}
  fixed_thresholds: {pseudo_labeler: {type: threshold_schedule}}
  no_zoom: {train: {augment: {zoom: [1, 1]}}}
  no_stretch: {train: {augment: {stretch: 1}}}
  no_fine_level: {detector: {fine: false}}
  retinanet_head: {detector: {type: retinanet}}
  resnet18: {detector: {type: retinanet, backbone: resnet18}, train: {lr: 1.0e-3}}
