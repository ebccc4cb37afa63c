"""Cached stages of work, and running them here or on Ray. Knows no task."""
