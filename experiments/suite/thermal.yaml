# For `dafw adapt`: the modality shifts, and people are small.
title: From colour by day to heat by night

data:
  source: {name: visible, train: "${DATA}/msrs-thermal/visible/train.json"}
  targets:
    - name: thermal
      train: ${DATA}/msrs-thermal/thermal/train
      test: ${DATA}/msrs-thermal/thermal/test.json
      oracle_labels: ${DATA}/msrs-thermal/thermal/train.json

variants:
  oracle: {oracle: [thermal], aligners: [], pseudo_labeler: null, same_steps_as: adapted}
