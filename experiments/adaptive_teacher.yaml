# Adaptive Teacher (Li et al. 2022): a mean teacher with hard labels, and a discriminator.
title: Adaptive Teacher

detector: {type: faster_rcnn, backbone: resnet18}

variants:
  adaptive_teacher:
    aligners: [{type: grl, levels: [p3], domains: binary, discriminator: dense, weight: 0.1}]
    pseudo_labeler: {type: mean_teacher, labels: hard, regress: false, weak_source: true}
  # The same strong views, average and steps, without the targets.
  source_only:
    pseudo_labeler: {type: mean_teacher, weak_source: true, target_weight: 0}
