"""The results as CSV and LaTeX. Names stay text in both."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from statistics import mean, stdev

from dafw.reporting.marks import SEEN
from dafw.reporting.record import Row
from dafw.reporting.table import METRIC_NAMES, Table

CSV, LATEX = "results.csv", "results.tex"
METRICS = (*METRIC_NAMES, "precision", "recall", "f1", "false_alarms_per_frame")
_ESCAPES = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", SEEN: r"$^\dagger$", "\n": " ", "\r": " "}
)


def as_csv(rows: Sequence[Row]) -> str:
    """A line for each variant, domain, class and metric, with its mean and spread over seeds."""
    values = defaultdict(list)
    for row in rows:
        labelled = sum(row.get("labelled_cameras", {}).values())
        who = row["variant"], row["domain"], row["role"], row["oracle"], labelled
        for name, scores in {"": row, **row["classes"]}.items():
            for metric in filter(scores.__contains__, METRICS):
                title = "ap50_voc07" if metric == "ap50" and row.get("ap_method") else metric
                values[*who, row.get("test_seen", False), name, title].append(scores[metric])
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    marks = "oracle", "labelled_frames", "test_seen"
    writer.writerow(
        ["variant", "domain", "role", *marks, "class", "metric", "mean", "std", "seeds"]
    )
    for key, own in values.items():
        spread = round(stdev(own), 6) if own[1:] else ""
        writer.writerow([*map(_inert, key), round(mean(own), 6), spread, len(own)])
    return text.getvalue()


def as_latex(table: Table, title: str) -> str:
    """A `tabular` for the booktabs package."""
    header, *body = (
        " & ".join(cell.translate(_ESCAPES) for cell in row) + r" \\"
        for row in (table.header, *table.rows)
    )
    across = rf"\multicolumn{{{len(table.header)}}}{{l}}"
    notes = [rf"{across}{{\footnotesize {n.translate(_ESCAPES)}}} \\" for n in table.notes]
    lines = [
        f"% {title} in percent: the mean over seeds, and their standard deviation. Needs booktabs.",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule", *notes),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r", " ")
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
