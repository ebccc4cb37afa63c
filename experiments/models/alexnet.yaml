# Adds the paper's own CNN to cross_depiction_encoders. Its weights come from download.pytorch.org.
variants:
  alexnet: {encoder: {type: pretrained_network, model: alexnet}}
