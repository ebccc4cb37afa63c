# Pascal VOC 2007 and 2012 to Watercolor; DATA holds VOCdevkit and watercolor.
data:
  image_size: [608, 608]
  classes: {bicycle: bicycle, bird: bird, car: car, cat: cat, dog: dog, person: person, "*": null}
  source:
    name: voc
    train: {path: "${DATA}/VOCdevkit", split: trainval}
  targets:
    - name: watercolor
      train: {path: "${DATA}/watercolor", split: train}
      test: {path: "${DATA}/watercolor", split: test}
