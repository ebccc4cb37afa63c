"""What an output folder stores about its run, from which the report can be made again."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from dafw.config.comparison import Published
from dafw.errors import UserError
from dafw.files import read_json
from dafw.journal import Curves
from dafw.metrics.divergence import Gap
from dafw.metrics.findings import Findings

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
    threshold: float | None = None  # the model's own, from which its boxes are drawn and counted
    findings: Findings | None = None
    mistakes: dict[str, str] = {}  # a picture of each kind
    made_with: dict[str, str] = {}  # the torch and the device, if it ran on them


class TrialRecord(BaseModel):
    variant: str
    seed: int
    family: str | None = None  # the variant's name in the file, without a search's point
    point: dict[str, Any] = {}
    stages: list[StageRecord] = []
    error: str | None = None
    stopped: str | None = None  # when a search gave it up
    oracle: bool = False
    labelled_cameras: dict[str, int] = {}
    seen_tests: list[str] = []
    baseline: str | None = None
    label_free: float | None = None
    data_digests: dict[str, str] = {}
    model_digest: str | None = None


class Verdict(BaseModel):
    """A variant against its baseline on one domain."""

    variant: str
    baseline: str
    domain: str
    verdict: Literal["better", "worse", "cannot tell"]
    line: str = ""
    ap50: float | None = None
    baseline_ap50: float | None = None
    interval: tuple[float, float] | None = None  # of their difference
    signs: list[str] = []  # of harm, where there are no labels

    @property
    def is_bad_news(self) -> bool:
        return bool(self.signs) or (self.ap50 or 0) < (self.baseline_ap50 or 0)


class Best(BaseModel):
    variant: str
    family: str = ""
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
    bests: list[Best] = []  # of each variant
    verdicts: list[Verdict] = []
    versions: dict[str, str] = {}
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
