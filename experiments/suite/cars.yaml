# For `dafw adapt`: viewpoint, content and appearance shift.
title: From a simulator to two traffic cameras

data:
  source: {name: sim, train: "${DATA}/cars/sim/train.json"}
  targets:
    - name: roadside
      train: ${DATA}/cars/roadside/train
      test: ${DATA}/cars/roadside/test.json
      oracle_labels: ${DATA}/cars/roadside/train.json
    - name: junction
      train: ${DATA}/cars/junction/train
      test: ${DATA}/cars/junction/test.json
      oracle_labels: ${DATA}/cars/junction/train.json

variants:
  oracle: {oracle: [roadside, junction], aligners: [], pseudo_labeler: null, same_steps_as: adapted}
