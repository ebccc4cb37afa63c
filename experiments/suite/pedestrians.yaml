# For `dafw adapt`: scale and viewpoint shift.
title: From street photographs to a surveillance camera

data:
  source: {name: photos, train: "${DATA}/pedestrian-video/photos/train.json"}
  targets:
    - name: camera
      train: ${DATA}/pedestrian-video/camera/train
      test: ${DATA}/pedestrian-video/camera/test.json
      oracle_labels: ${DATA}/pedestrian-video/camera/train.json

variants:
  oracle: {oracle: [camera], aligners: [], pseudo_labeler: null, same_steps_as: adapted}
