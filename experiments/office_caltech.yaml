# The standard check of subspace methods. DATA is the folder of Office-Caltech's SURF features.
title: Office-Caltech
task: classification

data:
  domains:
    - {name: caltech, train: "${DATA}/Caltech10_SURF_L10.mat"}
    - {name: amazon, train: "${DATA}/amazon_SURF_L10.mat"}
    - {name: webcam, train: "${DATA}/webcam_SURF_L10.mat"}
    - {name: dslr, train: "${DATA}/dslr_SURF_L10.mat"}

standardize: true
classifier: {type: nearest_neighbour}

variants:
  none: {}
  gfk_pca: {subspace: {type: gfk_pca, dimensions: 20}}
  sa: {subspace: {type: sa, dimensions: 30}}
