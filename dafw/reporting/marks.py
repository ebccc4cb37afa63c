"""What a reader must know before comparing a score with others."""

from collections.abc import Mapping, Sequence

from dafw.reporting.record import Row

SEEN = "†"


def marked(variant: str, oracle: bool, labelled: Mapping[str, int]) -> str:
    marks = ["oracle"] if oracle and "oracle" not in variant else []
    if labelled:
        marks.append(f"{sum(labelled.values())} labelled frames")
    return f"{variant} ({', '.join(marks)})" if marks else variant


def row_title(row: Row) -> str:
    return marked(row["variant"], row["oracle"], row.get("labelled_cameras", {}))


def notes(rows: Sequence[Row]) -> list[str]:
    """The marks of a table of `rows`, spelt out."""
    given = {row["variant"]: row["labelled_cameras"] for row in rows if row.get("labelled_cameras")}
    lines = [
        f"{variant} was given labelled frames: "
        + ", ".join(f"{count} of {camera}" for camera, count in cameras.items())
        + "."
        for variant, cameras in given.items()
    ]
    if any(row.get("test_seen") for row in rows):
        lines.append(f"{SEEN} The test images were also the camera's unlabelled footage.")
    return lines
