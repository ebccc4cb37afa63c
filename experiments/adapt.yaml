# The recipe of `dafw adapt`, which adds the data and picks the sizes and the steps.
title: Adaptation

detector: {type: retinanet, backbone: resnet18}
aligners: [{type: grl, levels: [c3], domains: multiclass}]
pseudo_labeler: {type: threshold_schedule}
train:
  augment: {zoom: [0.7, 1.4]}

variants:
  source_only: {aligners: [], translator: null, pseudo_labeler: null, same_steps_as: adapted}
  adapted: {}
