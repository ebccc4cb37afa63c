"""The contract of a data format."""

from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from dafw.config.data import DataRef
from dafw.data.formats.source import Source
from dafw.data.verify import verify
from dafw.plugin import FormatSpec


def check_format(spec: FormatSpec, example: Path | None = None) -> None:
    """`example` is a small, sound data set in the format."""
    with TemporaryDirectory() as folder:
        root = Path(folder)
        Image.new("RGB", (32, 32)).save(root / "picture.png")
        for name, text in {"a.json": "[]", "b.xml": "<b/>", "c.txt": "c", "d.yaml": "d: 1"}.items():
            (root / name).write_text(text)
        for path in (root, root / "picture.png"):
            assert not spec.splits(Source.of(DataRef(path=path))), (
                "a format must claim only its own data"
            )
    if example is None:
        return
    readers = spec.splits(Source.of(DataRef(path=example)))
    assert readers, "a format must recognise its example"
    for read in readers.values():
        data, problems = verify(read(True), {})
        assert len(data.images), "a split must list images"
        assert not problems, f"a sound data set must have no problems: {problems[0]}"
        bare = read(False)
        assert not bare.rows, "a reader must add no boxes unless it is asked for labels"
        assert sorted(bare.paths) == data.images.paths.tolist(), "labels must not choose the images"
