# For `dafw adapt`: its recipe with one part left out or changed at a time.
variants:
  no_shift: {aligners: []}
  no_magnifier: {pseudo_labeler: null, same_steps_as: adapted}
  not_magnified: {pseudo_labeler: {views: [{}]}}
  not_calibrated: {pseudo_labeler: {calibrate: false}}
  with_classes: {pseudo_labeler: {classify: true}}
  zoomed: {train: {augment: {zoom: [0.65, 1.5], stretch: 2}}}
  no_fine_level: {detector: {fine: false}}
