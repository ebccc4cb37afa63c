# A search over the learning rate and the strength of alignment.
detector: {type: retinanet}
aligners: [{type: grl}]

search:
  space:
    train.lr: {log_uniform: [3.0e-4, 3.0e-3]}
    aligners.0.penalty: {grid: [5, 20]}
  samples: 2
