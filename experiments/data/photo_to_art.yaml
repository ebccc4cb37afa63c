# Photo-Art-50, from photographs to artworks; DATA is its folder. Each seed draws its own split.
data:
  source:
    name: photo
    train: {path: "${DATA}", split: photo_train}
    test: {path: "${DATA}", split: photo_test}
  targets:
    - name: art
      train: {path: "${DATA}", split: art_train}
      test: {path: "${DATA}", split: art_test}
