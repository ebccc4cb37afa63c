"""What an output folder stores about its run, from which the report can be made again."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from dafw.config.comparison import Published
from dafw.errors import UserError
from dafw.files import read_json
from dafw.journal import Curves
from dafw.metrics.divergence import Gap

FORMAT = 1
RESULTS = "results.json"
RUN = "run.json"

#: One variant's scores with one seed on one domain, as in `results.json`.
Row = dict[str, Any]


class StageRecord(BaseModel):
    kind: str
    key: str
    title: str
    seconds: float
    domain: str | None = None
    curves: Curves = {}
    picture: str | None = None
    warning: str | None = None
    counts: dict[str, int] = {}
    images: int = 0
    images_with_boxes: int = 0
    gap: Gap | None = None


class TrialRecord(BaseModel):
    variant: str
    seed: int
    stages: list[StageRecord] = []
    error: str | None = None
    oracle: bool = False
    label_free: float | None = None


class Best(BaseModel):
    variant: str
    objective: str
    value: float

    @property
    def basis(self) -> str:
        return {
            "label_free": "by the label-free score",
            "source": "on the source's test set",
            "oracle": "oracle: chosen with the targets' test labels",
        }[self.objective]


class RunRecord(BaseModel):
    format: int
    title: str
    demonstration: bool = False  # run on the embedded gallery
    published: Published | None = None
    best: Best | None = None
    trials: list[TrialRecord]


def read_record(folder: Path) -> tuple[RunRecord, list[Row]]:
    if not (folder / RUN).is_file():
        raise UserError(f"{folder}: holds no {RUN}. Give the --out folder of a finished run.")
    try:
        record = RunRecord.model_validate(read_json(folder / RUN))
    except ValidationError:
        record = None
    if record is None or record.format > FORMAT:
        raise UserError(f"{folder / RUN}: is damaged, or was written by a newer dafw.")
    return record, read_json(folder / RESULTS)
