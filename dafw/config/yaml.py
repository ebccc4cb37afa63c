"""YAML whose strings remember where they were written, for error messages and relative paths."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from dafw.errors import UserError
from dafw.files import MEGABYTE, read_text

MAX_BYTES = MEGABYTE
MAX_VALUES = 100_000


class Located(str):
    origin: str
    folder: Path


def locate(text: str, origin: str, folder: Path) -> Located:
    located = Located(text)
    located.origin, located.folder = origin, folder
    return located


def read_yaml(path: Path) -> dict[str, Any]:
    document = parse_yaml(read_text(path, MAX_BYTES), str(path), path.absolute().parent)
    if not isinstance(document, dict):
        raise UserError(f"{path}: expected settings in the form 'key: value'.")
    return document


def parse_yaml(text: str, source: str, folder: Path) -> Any:
    def string(_: SafeConstructor, node: ScalarNode) -> Located:
        return locate(node.value, f"{source}, line {node.start_mark.line + 1}", folder)

    class Constructor(SafeConstructor):
        def construct_document(self, node: Node) -> Any:
            _prepare(node, source)
            return super().construct_document(node)

    # A folder named like a date is still a name.
    for tag in ("str", "timestamp"):
        Constructor.add_constructor(f"tag:yaml.org,2002:{tag}", string)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = Constructor
    try:
        return yaml.load(text)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        raise UserError(f"{source}, line {line}: is not valid YAML: {error.problem}.") from None
    except (YAMLError, RecursionError, ValueError) as error:
        raise UserError(f"{source}: is not valid YAML: {error}.") from None


def dump_yaml(document: Any) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    stream = io.StringIO()
    yaml.dump(document, stream)
    return stream.getvalue()


def _prepare(root: Node, source: str) -> None:
    """Make every key a string, and refuse aliases that expand without bound."""
    pending, seen = [root], 1
    while pending:
        node = pending.pop()
        if isinstance(node, ScalarNode):
            continue
        seen += len(node.value)
        if seen > MAX_VALUES:
            raise UserError(f"{source}: expands to over {MAX_VALUES:,} values, which is the limit.")
        if not isinstance(node, MappingNode):
            pending += node.value
            continue
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise UserError(f"{source}, line {key.start_mark.line + 1}: a key must be a name.")
            if key.value != "<<":
                key.tag = "tag:yaml.org,2002:str"
            pending.append(value)
