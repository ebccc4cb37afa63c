# Does a multi-class discriminator at C3 beat none, a binary one, and one at P3?
title: Where to align, and against what

detector: {type: retinanet, backbone: resnet18}
seeds: [0]

variants:
  source_only: {}
  da_c3:
    aligners: [{type: grl, levels: [c3], domains: binary}]
  mda_c3:
    aligners: [{type: grl, levels: [c3], domains: multiclass}]
  mda_c3_paper:  # the authors' discriminator; the rows above use dafw's `moments`
    aligners: [{type: grl, levels: [c3], domains: multiclass, discriminator: paper, weight: 0.2}]
  mda_p3:
    aligners: [{type: grl, levels: [p3], domains: multiclass}]
