# Figure 2 of Cai et al. 2015: subspace methods on words of SIFT. DATA is Photo-Art-50's folder.
title: Subspace adaptation across depictions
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
  pairs: [photo->art, art->photo]

encoder: {type: bag_of_words, descriptor: sift}
classifier: {type: svm}

variants:
  none_nn: {classifier: &nn {type: nearest_neighbour}}
  pca_s_nn: {subspace: {type: pca_s}, classifier: *nn}
  pca_t_nn: {subspace: {type: pca_t}, classifier: *nn}
  gfk_pca_nn: {subspace: {type: gfk_pca}, classifier: *nn}
  gfk_lda_nn: {subspace: {type: gfk_lda}, classifier: *nn}
  sa_nn: {subspace: {type: sa}, classifier: *nn}
  none_svm: {}
  pca_s_svm: {subspace: {type: pca_s}}
  pca_t_svm: {subspace: {type: pca_t}}
  gfk_pca_svm: {subspace: {type: gfk_pca}}
  gfk_lda_svm: {subspace: {type: gfk_lda}}
  sa_svm: {subspace: {type: sa}}
