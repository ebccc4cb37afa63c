# The features of `dafw gap`, as in Table 1 of Cai et al. 2015.
encoder: {type: bag_of_words, descriptor: sift}
