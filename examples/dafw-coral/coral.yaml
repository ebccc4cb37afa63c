# CORAL beside no adaptation, on the embedded gallery.
detector: {type: retinanet}

variants:
  source_only: {}
  coral:
    aligners: [{type: coral}]
