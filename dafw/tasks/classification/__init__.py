"""The stages of the classification task."""
