"""The spec of a data format."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from dafw.plugin.base import Spec

if TYPE_CHECKING:
    from dafw.formats import DataRef, Reader


class FormatSpec(Spec):
    """A way to store a data set. What a reader needs is in `dafw.formats`."""

    plugin_kind = "format"
    #: Formats are tried in this order. dafw's own have 10 to 90, the least particular last.
    order: ClassVar[int] = 0
    #: Whether the splits are drawn with `ref.seed`, which is then the run's seed by default.
    draws_splits: ClassVar[bool] = False

    @abstractmethod
    def splits(self, ref: DataRef) -> dict[str, Reader]:
        """A reader for each part of the data set at `ref.path`. Empty if it is another format."""
