# What `dafw adapt` changes if every domain's objects are large. Close-ups would show nothing new,
# and whole small images are cheap, so their stored tokens are zoomed in place of mosaics.
transforms: []
aligners: [{type: mean_shift, only_naming: true}]
pseudo_labeler: null
train: {source_batch: 8, pool: null, lr: 2.0e-3, augment: {zoom: [0.65, 1.5], stretch: 2}}

defaults:
  box_probe:
    backbone: {type: vit, depths: 2, learning_blocks: 0}
    refine: false
    box_voting: false
    whole_image: true
