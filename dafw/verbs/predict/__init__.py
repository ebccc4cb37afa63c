"""`dafw predict`."""

from dafw.verbs.predict.verb import predict

__all__ = ["predict"]
