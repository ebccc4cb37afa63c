"""What the specs of all kinds share."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pluggy

from dafw.settings import Settings

hookimpl = pluggy.HookimplMarker("dafw")
#: The base class of each kind of method, entered as it is defined.
KINDS: dict[str, type[Spec]] = {}
#: An object with a shorter side than this, three of a transformer's patches, counts as small.
SMALL_SIDE = 48


class Spec(Settings):
    """A method's settings. Give it a tag: `type: Literal["name"] = "name"`."""

    #: Set by the base class of each kind, whose hook is then `dafw_<kind>s`.
    plugin_kind: ClassVar[str]

    type: str

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        KINDS.setdefault(cls.plugin_kind, cls)

    def for_objects(self, small: float, large: float) -> dict[str, Any]:
        """Settings that suit objects with sides from `small` to `large` pixels; `adapt` asks."""
        return {}

    def replays(self) -> bool:
        """Whether a detector, backbone or aligner can train inside a CUDA graph.

        Its Python then runs for only the first steps, so it must keep all state in tensors, and
        neither read a value on the host nor copy one from there. `progress` comes as a tensor.
        """
        return False

    def leaves_notes(self) -> Mapping[str, str]:
        """The notes that it puts on batches, each with the setting that causes it.

        A recipe is refused if its detector would not read one of them.
        """
        return {}
