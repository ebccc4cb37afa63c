# The learnt gate beside a baseline of as many steps, on the embedded gallery.
detector: {type: retinanet}

variants:
  source_only: {same_steps_as: gate}
  gate:
    pseudo_labeler: {type: gate}
