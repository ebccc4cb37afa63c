# Cars in a simulator and in two real cameras; DATA is the folder described in docs/data.md.
data:
  image_size: [256, 448]
  source:
    name: sim
    train: ${DATA}/sim/train.json
    test: ${DATA}/sim/test.json
  targets:
    - name: roadside
      train: ${DATA}/roadside/train
      test: ${DATA}/roadside/test.json
      oracle_labels: ${DATA}/roadside/train.json
    - name: junction
      train: ${DATA}/junction/train
      test: ${DATA}/junction/test.json
      oracle_labels: ${DATA}/junction/train.json

# Distant cars are a few pixels wide. The early layers stay frozen to save time.
defaults:
  retinanet: {anchor_scale: 1.5, freeze: c2}
  faster_rcnn: {anchor_scale: 3, freeze: c2}

train:
  steps: 300
  augment: {zoom: [0.7, 1.4]}
