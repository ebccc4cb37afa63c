# Sim10k to Cityscapes, cars only; DATA holds sim10k/VOC2012 and cityscapes.
data:
  image_size: [608, 1216]
  classes: {car: car, "*": null}
  source:
    name: sim10k
    train: ${DATA}/sim10k/VOC2012
  targets:
    - name: cityscapes
      train: {path: "${DATA}/cityscapes", split: train}
      test: {path: "${DATA}/cityscapes", split: val}
