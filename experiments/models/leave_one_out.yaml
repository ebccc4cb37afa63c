# For `dafw adapt`: its recipe with one part left out or changed at a time.
variants:
  no_shift: {aligners: []}
  no_magnifier: {pseudo_labeler: null, same_steps_as: adapted}
  not_magnified: {pseudo_labeler: {views: [{}]}}
  not_calibrated: {pseudo_labeler: {calibrate: false}}
  with_classes: {pseudo_labeler: {classify: true}}
  no_zoom: {train: {augment: {zoom: [1, 1], stretch: 1}}}
  no_fine_level: {detector: {fine: false}}
