"""`dafw export`."""

from dafw.verbs.export.verb import export

__all__ = ["export"]
