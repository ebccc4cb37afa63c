"""Transforms of training batches."""
