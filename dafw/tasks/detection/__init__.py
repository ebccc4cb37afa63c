"""The stages of the detection task."""
