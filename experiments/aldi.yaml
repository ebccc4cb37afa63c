# ALDI++ (Kay et al. 2024): a burn-in with strong views and an average, then soft distillation.
title: ALDI++

detector: {type: faster_rcnn, backbone: resnet18}
pseudo_labeler: {type: mean_teacher, labels: soft, target_masking: blocks, burn_in: 60}

variants:
  aldi: {}
  # The same strong views, average and steps, without the targets.
  source_only:
    pseudo_labeler: {target_weight: 0}
