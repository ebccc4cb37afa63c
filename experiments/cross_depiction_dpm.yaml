# Table 3 of Cai et al. 2015. DATA is the folder of Photo-Art-50.
# Expansion draws on the other depiction's training images, where the paper drew on its test images.
title: DPM and cross-depiction expansion

data:
  image_size: [160, 160]
  source: &photo
    name: photo
    train: {path: "${DATA}", split: photo_train}
    test: {path: "${DATA}", split: photo_test}
  targets:
    - &art
      name: art
      train: {path: "${DATA}", split: art_train}
      test: {path: "${DATA}", split: art_test}

detector: {type: dpm, rivalry: 1}
# The rivalry doubles the winner's lead, so this is the paper's margin of 0.1.
defaults: {expansion: {margin: 0.2}}

variants:
  photo_dpm: {}
  photo_dpm_cde:
    data: {source: {test: null}}
    pseudo_labeler: {type: expansion, restart: true}
  art_dpm:
    data: {source: *art, targets: [*photo]}
  art_dpm_cde:
    data:
      source: {name: art, train: {path: "${DATA}", split: art_train}}
      targets: [*photo]
    pseudo_labeler: {type: expansion, restart: true}

published:
  citation: Cai, Wu and Hall 2015, Table 3
  ap50:
    photo_dpm: {photo: 95.7, art: 72.7}
    photo_dpm_cde: {art: 78.3}
    art_dpm: {photo: 79.8, art: 83.9}
    art_dpm_cde: {photo: 84.3}
