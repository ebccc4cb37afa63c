# For `dafw adapt`: its recipe with one part left out at a time.
variants:
  no_mosaic: {transforms: [{type: recolour}], train: {pool: 24}}
  no_recolour: {transforms: [{type: mosaic}]}
  no_refining: {detector: {refine: false, box_voting: false}}
  no_close_ups: {pseudo_labeler: {close_ups: 0}}
