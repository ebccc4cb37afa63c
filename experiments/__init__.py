"""The shipped experiment files, as a package so that every install has them."""
