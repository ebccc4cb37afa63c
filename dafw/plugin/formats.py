"""The spec of a data format."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from dafw.plugin.base import Spec

if TYPE_CHECKING:
    from dafw.formats import Reader, Source


class FormatSpec(Spec):
    """A way to store a data set. What a reader needs is in `dafw.formats`."""

    plugin_kind = "format"
    #: What messages call the format.
    title: ClassVar[str] = ""
    #: A regular expression for its files that hold neither frames nor boxes, such as masks.
    companions: ClassVar[str] = ""
    #: Formats are tried in this order. dafw's own have 10 to 90, the least particular last.
    order: ClassVar[int] = 0
    #: Whether the splits are drawn with `source.ref.seed`, which is then the run's seed by default.
    draws_splits: ClassVar[bool] = False

    @abstractmethod
    def splits(self, source: Source) -> dict[str, Reader]:
        """A reader for each part of the data set at `source`. Empty if it is another format."""
