"""The stages of each task, and how a recipe becomes a graph of them."""
