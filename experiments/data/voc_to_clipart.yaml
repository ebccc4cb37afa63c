# Pascal VOC 2007 and 2012 to Clipart; DATA holds VOCdevkit and clipart.
data:
  image_size: [608, 608]
  source:
    name: voc
    train: {path: "${DATA}/VOCdevkit", split: trainval}
  targets:
    - name: clipart
      train: {path: "${DATA}/clipart", split: train}
      test: {path: "${DATA}/clipart", split: test}
