# Table 5 of Pasqualino et al. 2022: self-training from different first thresholds.
title: "Table 5: threshold schedules"

detector: {type: retinanet}
aligners: [{type: grl}]

variants:
  from_0.90:
    pseudo_labeler: {type: threshold_schedule, thresholds: [0.9]}
  from_0.85:
    pseudo_labeler: {type: threshold_schedule, thresholds: [0.85, 0.9]}
  from_0.80:
    pseudo_labeler: {type: threshold_schedule, thresholds: [0.8, 0.85, 0.9]}
  from_0.75:
    pseudo_labeler: {type: threshold_schedule, thresholds: [0.75, 0.8, 0.85, 0.9]}

published:
  citation: Pasqualino, Furnari and Farinella, CVIU 2022, Table 5, on OBJ-MDA
  ap50:
    from_0.90: {HoloLens: 47.48, GoPro: 52.25}
    from_0.85: {HoloLens: 49.21, GoPro: 54.90}
    from_0.80: {HoloLens: 52.49, GoPro: 57.67}
    from_0.75: {HoloLens: 54.36, GoPro: 59.51}
