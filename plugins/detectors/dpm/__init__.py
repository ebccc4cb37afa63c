"""The deformable part model of Felzenszwalb et al. 2010."""
