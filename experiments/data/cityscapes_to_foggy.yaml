# Cityscapes to Foggy Cityscapes; DATA holds gtFine, leftImg8bit and leftImg8bit_foggy.
data:
  image_size: [608, 1216]
  source:
    name: cityscapes
    train: {path: "${DATA}", split: train}
    test: {path: "${DATA}", split: val}
  targets:
    - name: foggy
      train:
        path: ${DATA}
        images: ${DATA}/leftImg8bit_foggy
        split: train
        pattern: "*_beta_0.02.png"
      test:
        path: ${DATA}
        images: ${DATA}/leftImg8bit_foggy
        split: val
        pattern: "*_beta_0.02.png"
