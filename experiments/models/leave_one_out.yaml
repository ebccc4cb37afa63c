# For `dafw adapt`: its recipe with each part left out in turn.
variants:
  three_views: {pseudo_labeler: {views: [{}, {zoom: 0.7}, {zoom: 1.5}]}}
  regress: {pseudo_labeler: {regress: true}}
  one_round: {pseudo_labeler: {num_rounds: 1}}
  fixed_thresholds: {pseudo_labeler: {type: threshold_schedule}}
  no_zoom: {train: {augment: {zoom: [1, 1]}}}
  no_fine_level: {detector: {fine: false}}
  retinanet_head: {detector: {type: retinanet}}
  resnet18: {detector: {type: retinanet, backbone: resnet18}, train: {lr: 1.0e-3}}
