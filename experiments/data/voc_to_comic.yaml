# Pascal VOC 2007 and 2012 to Comic; DATA holds VOCdevkit and comic.
data:
  image_size: [608, 608]
  classes: {bicycle: bicycle, bird: bird, car: car, cat: cat, dog: dog, person: person, "*": null}
  source:
    name: voc
    train: {path: "${DATA}/VOCdevkit", split: trainval}
  targets:
    - name: comic
      train: {path: "${DATA}/comic", split: train}
      test: {path: "${DATA}/comic", split: test}
