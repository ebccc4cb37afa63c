"""Routines that several methods share, most of them tuned for a CPU."""
