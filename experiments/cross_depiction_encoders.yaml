# Table 2 of Cai et al. 2015, and newer networks. DATA is the folder of Photo-Art-50.
title: Cross-depiction classification
task: classification
seeds: [0, 1, 2, 3, 4]

data:
  domains:
    - name: photo
      train: {path: "${DATA}", split: photo_train}
      test: {path: "${DATA}", split: photo_test}
    - name: art
      train: {path: "${DATA}", split: art_train}
      test: {path: "${DATA}", split: art_test}
    - name: mixed
      train: {path: "${DATA}", split: mixed_train}
  pairs: [photo->photo, mixed->photo, art->photo, art->art, mixed->art, photo->art]

classifier: {type: svm, kernel: chi2}

variants:
  sift: {encoder: {type: bag_of_words, descriptor: sift}}
  gb: {encoder: {type: bag_of_words, descriptor: gb}}
  ssd: {encoder: {type: bag_of_words, descriptor: ssd}}
  hog: {encoder: {type: bag_of_words, descriptor: hog}}
  edgehog: {encoder: {type: bag_of_words, descriptor: edgehog}}
  fisher:
    encoder: {type: fisher_vector}
    classifier: {kernel: linear}
  resnet18:
    encoder: {type: pretrained_network, model: resnet18.tv_in1k}
    classifier: {kernel: linear}
  dinov2:
    encoder: {type: pretrained_network}
    classifier: {kernel: linear}
  dinov2_self_trained:
    encoder: {type: pretrained_network}
    classifier: {kernel: linear, c: 1, self_training_rounds: 8, same_proportions: true}
    # Adapting to a domain that is trained on would only repeat its images.
    data: {pairs: [art->photo, photo->art]}

published:
  citation: Cai, Wu and Hall 2015, Table 2
  accuracy:
    sift:
      {photo->photo: 83.69, mixed->photo: 80.38, art->photo: 63.93,
       art->art: 74.25, mixed->art: 69.47, photo->art: 43.78}
    gb:
      {photo->photo: 76.83, mixed->photo: 71.94, art->photo: 59.90,
       art->art: 72.05, mixed->art: 67.08, photo->art: 50.42}
    ssd:
      {photo->photo: 66.48, mixed->photo: 57.85, art->photo: 38.89,
       art->art: 49.03, mixed->art: 45.27, photo->art: 31.16}
    hog:
      {photo->photo: 72.40, mixed->photo: 64.67, art->photo: 42.45,
       art->art: 55.13, mixed->art: 49.87, photo->art: 28.99}
    edgehog:
      {photo->photo: 70.04, mixed->photo: 63.25, art->photo: 50.13,
       art->art: 59.55, mixed->art: 56.07, photo->art: 39.91}
    fisher:
      {photo->photo: 87.42, mixed->photo: 83.53, art->photo: 65.67,
       art->art: 76.74, mixed->art: 72.82, photo->art: 47.35}
    alexnet:
      {photo->photo: 96.95, mixed->photo: 96.23, art->photo: 90.50,
       art->art: 89.24, mixed->art: 87.13, photo->art: 72.54}
