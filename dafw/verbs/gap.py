"""`dafw gap`."""

from collections.abc import Sequence
from functools import reduce
from itertools import takewhile
from pathlib import Path

from dafw.cache import Cache, holding
from dafw.config.classification import Encoding
from dafw.config.data import DataRef
from dafw.config.experiment import Assignments, StrPath, parse_assignments, shipped_files
from dafw.config.merging import assign
from dafw.config.messages import validate
from dafw.config.yaml import read_yaml
from dafw.data.examples import is_feature_file
from dafw.errors import UserError
from dafw.metrics.divergence import EXAMPLES_PER_COMPONENT, Gap, measure_gap
from dafw.pipeline.inputs import Inputs
from dafw.pipeline.local import run_trial
from dafw.reporting.output import check_file, writing_file
from dafw.reporting.page import render_gap
from dafw.tasks.classification.classifying import read_rows, require_same_length, shares
from dafw.tasks.classification.features import FeaturePlanner


@holding()
def gap(
    *data: StrPath, splits: Sequence[str] = (), set: Assignments = (), out: StrPath | None = None
) -> Gap:
    """The symmetric KL divergence between each two domains, and within each as a baseline.

    Each of `data` is a domain of images or a feature file; with `splits`, each split of it is.
    `out` names a page for the table and a scatter plot.
    """
    named: Sequence[str | None] = splits
    refs = [DataRef(path=Path(path), split=split) for path in data for split in named or [None]]
    if len(refs) < 2:
        raise UserError("Give two or more domains, or one data set and two --split names.")
    if out:
        check_file(Path(out))
    encoded = all(is_feature_file(ref.path) for ref in refs)
    defaults = {} if encoded else read_yaml(shipped_files()["gap"])
    settings = reduce(lambda d, item: assign(d, *item), parse_assignments(set).items(), defaults)
    planner = FeaturePlanner("gap", 0, validate(Encoding, settings, "dafw gap"), Inputs())
    parts = [planner.whole(ref, "train", 0) for ref in refs]
    rows = planner.features(parts, fit_on=parts)
    run_trial(planner.trial, Path())

    features = [read_rows(rows[part], Cache()) for part in parts]
    require_same_length(features)
    # Counts of words grow with the image, which says nothing of its domain. Without the root, a
    # few images that one word fills would decide the principal components.
    if all((domain >= 0).all() for domain in features):
        features = [shares(domain) ** 0.5 for domain in features]
    if (found := measure_gap(features)) is None:
        raise UserError(
            f"Each domain needs {2 * EXAMPLES_PER_COMPONENT} or more examples that differ; "
            f"these have {', '.join(str(len(domain)) for domain in features)}."
        )
    found.domains = _names(refs)
    if out:
        with writing_file(Path(out)) as temporary:
            temporary.write_text(render_gap(found), encoding="utf-8")
    return found


def _names(refs: Sequence[DataRef]) -> list[str]:
    """Each one's path and split, without the folders that all have in common."""
    parts = [(*ref.path.parts, *filter(None, [ref.split])) for ref in refs]
    depths = zip(*(own[:-1] for own in parts))
    shared = len(list(takewhile(lambda names: len({*names}) == 1, depths)))
    return ["/".join(own[shared:]) for own in parts]
