"""The spec of a data format."""

from dafw.plugin.base import Spec


class FormatSpec(Spec):
    plugin_kind = "format"
