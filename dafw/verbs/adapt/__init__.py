"""`dafw adapt`: the default recipe, sized to the data."""

from dafw.verbs.adapt.verb import adapt

__all__ = ["adapt"]
