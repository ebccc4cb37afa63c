# FCOS with and without alignment, on the embedded gallery.
detector: {type: fcos}
train: {lr: 2.0e-4}

variants:
  source_only: {}
  aligned:
    aligners: [{type: grl, levels: [p3]}]
