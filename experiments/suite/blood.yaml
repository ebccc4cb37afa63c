# For `dafw adapt`: stain and magnification shift, and objects are dense.
title: From one laboratory's blood smears to two others'

data:
  source: {name: pbc, train: "${DATA}/blood-labs/pbc/train.json"}
  targets:
    - name: bccd
      train: ${DATA}/blood-labs/bccd/train
      test: ${DATA}/blood-labs/bccd/test.json
      oracle_labels: ${DATA}/blood-labs/bccd/train.json
    - name: raabin
      train: ${DATA}/blood-labs/raabin/train
      test: ${DATA}/blood-labs/raabin/test.json
      oracle_labels: ${DATA}/blood-labs/raabin/train.json

variants:
  oracle: {oracle: [bccd, raabin], aligners: [], pseudo_labeler: null, same_steps_as: adapted}
