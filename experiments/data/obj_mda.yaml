# OBJ-MDA (Pasqualino et al. 2022); DATA is the MDA_Bellomo folder of the published archive.
data:
  image_size: [256, 448]
  source:
    name: synthetic
    train:
      path: ${DATA}/Synthetic/Object_annotations/Training_annotations.json
      images: ${DATA}/Synthetic/images
  targets:
    - name: hololens
      train: ${DATA}/Hololens/Train/training_set.json
      test: ${DATA}/Hololens/Test/test_set.json
    - name: gopro
      train: ${DATA}/GoPro/Train/training_set.json
      test: ${DATA}/GoPro/Test/test_set.json
