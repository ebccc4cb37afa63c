"""The stage graph and its cache."""
