"""The results table, for the terminal and the page alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, stdev

from dafw.config.schema import Published
from dafw.reporting.record import Best, Row


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]


def results_table(rows: Sequence[Row], metric: str, published: Published | None = None) -> Table:
    """Percentages by variant and domain: the mean over seeds, ± the standard deviation."""
    roles = {row["domain"]: row["role"] for row in rows}
    groups = {
        f"{name} (source)" if role == "source" else name: [name] for name, role in roles.items()
    }
    if len(targets := [name for name, role in roles.items() if role == "target"]) > 1:
        groups["target mean"] = targets
    figures = published.ap50 if published else {}
    theirs = list(dict.fromkeys(domain for by_domain in figures.values() for domain in by_domain))
    body = []
    for variant, own in _by_variant(rows).items():
        measured = [_spread(_seed_means(own, domains, metric)) for domains in groups.values()]
        quoted = [
            f"{figures[variant][d]:.2f}" if d in figures.get(variant, {}) else "" for d in theirs
        ]
        marked = own[0]["oracle"] and "oracle" not in variant
        body.append([f"{variant} (oracle)" if marked else variant, *measured, *quoted])
    return Table(["variant", *groups, *(f"{domain} (published)" for domain in theirs)], body)


def class_table(rows: Sequence[Row], domain: str) -> Table:
    variants = _by_variant([row for row in rows if row["domain"] == domain])
    names = dict.fromkeys(name for own in variants.values() for name in own[0]["classes"])

    def cell(own: list[Row], name: str) -> str:
        return _spread([row["classes"][name]["ap50"] for row in own if name in row["classes"]])

    body = [[name, *(cell(own, name) for own in variants.values())] for name in names]
    return Table(["class", *variants], body)


def choose_best(rows: Sequence[Row], oracle: bool) -> Best | None:
    """The variant with the highest AP50: on the targets for an oracle, and else on the source."""
    role = "target" if oracle else "source"
    eligible = _by_variant([row for row in rows if row["role"] == role and not row["oracle"]])
    means = {variant: mean(row["ap50"] for row in own) for variant, own in eligible.items()}
    best = max(means, key=means.__getitem__, default=None)
    return None if best is None else Best(variant=best, ap50=means[best], oracle=oracle)


def _by_variant(rows: Sequence[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["variant"]].append(row)
    return grouped


def _seed_means(rows: Sequence[Row], domains: Sequence[str], metric: str) -> list[float]:
    by_seed = defaultdict(list)
    for row in rows:
        if row["domain"] in domains:
            by_seed[row["seed"]].append(row[metric])
    return [mean(values) for values in by_seed.values()]


def _spread(values: Sequence[float]) -> str:
    if not values:
        return ""
    return f"{100 * mean(values):.1f}" + (f" ± {100 * stdev(values):.1f}" if values[1:] else "")
