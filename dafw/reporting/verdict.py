"""One plain line for each camera: is a variant better there than its baseline?"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mean

import numpy as np

from dafw.metrics.bootstrap import CONFIDENCE, MIN_STRETCHES, interval
from dafw.reporting.marks import marked
from dafw.reporting.record import Row, RunRecord, StageRecord, TrialRecord, Verdict

BASELINE = "source_only"
#: Detections that fall or rise by this factor, and by at least so many, are a sign of harm.
HARMFUL_FACTOR, HARMFUL_COUNT = 2, 5

#: A variant's and its baseline's stage on one domain, for each seed that both have.
Pairs = Sequence[tuple[StageRecord, StageRecord]]


def verdicts(record: RunRecord, rows: Sequence[Row]) -> list[Verdict]:
    """Of a search, only each variant's best is judged. A source gets a line only if it is worse."""
    variants: dict[str, dict[int, TrialRecord]] = defaultdict(dict)
    for trial in record.trials:
        if trial.stages:
            variants[trial.variant][trial.seed] = trial
    bests = {best.family: best.variant for best in record.bests}
    table = {(row["variant"], row["seed"], row["domain"]): row for row in rows}
    found = []
    for name, own in variants.items():
        first = next(iter(own.values()))
        baseline = bests.get(first.baseline or BASELINE, first.baseline or BASELINE)
        if name == baseline or bests.get(first.family or name, name) != name:
            continue
        seeds = [seed for seed in own if seed in variants.get(baseline, ())]
        ours, theirs = ([_assessed(variants[v][seed]) for seed in seeds] for v in (name, baseline))
        for domain in ours[0] if seeds else ():
            pairs = [(a[domain], b[domain]) for a, b in zip(ours, theirs) if domain in b]
            if len(pairs) < len(seeds) or pairs[0][0].kind != pairs[0][1].kind:
                continue
            verdict = Verdict(variant=name, baseline=baseline, domain=domain, verdict="cannot tell")
            if pairs[0][0].findings:
                verdict.ap50, verdict.baseline_ap50 = (
                    mean(table[v, seed, domain]["ap50"] for seed in seeds) for v in (name, baseline)
                )
                _weigh(verdict, pairs, first)
                if table[name, seeds[0], domain]["role"] == "source" and verdict.verdict != "worse":
                    continue
            else:
                _suspect(verdict, pairs, first)
            found.append(verdict)
    return found


def _assessed(trial: TrialRecord) -> dict[str, StageRecord]:
    return {str(s.domain): s for s in trial.stages if s.findings or s.kind == "preview"}


def _weigh(verdict: Verdict, pairs: Pairs, trial: TrialRecord) -> None:
    findings = [(a.findings, b.findings) for a, b in pairs if a.findings and b.findings]
    assert verdict.ap50 is not None and verdict.baseline_ap50 is not None
    if any(a.draws != b.draws for a, b in findings):
        doubt = "but on other test sets"
    else:
        differences = [np.subtract(a.resampled, b.resampled) for a, b in findings]
        verdict.interval = interval(differences, findings[0][0].stretches)
        doubt = f"but an interval needs {MIN_STRETCHES} or more pictures, or stretches of video"
    gain = verdict.ap50 - verdict.baseline_ap50
    if verdict.interval:
        low, high = verdict.interval
        doubt = f"with a {CONFIDENCE:.0%} interval of {100 * low:+.1f} to {100 * high:+.1f}"
        if min(low, gain) > 0 or max(high, gain) < 0:
            verdict.verdict = "better" if gain > 0 else "worse"
    title = marked(trial.variant, trial.oracle, trial.labelled_cameras)
    verdict.line = (
        f"{verdict.domain}: {verdict.verdict}. {title} scores {'only ' if gain < 0 else ''}"
        f"{100 * verdict.ap50:.1f} AP50 against {100 * verdict.baseline_ap50:.1f} for "
        f"{verdict.baseline}: {100 * gain:+.1f}, {doubt}."
    )
    if verdict.domain in trial.seen_tests:
        verdict.line += " The test images were also its unlabelled footage."


def _suspect(verdict: Verdict, pairs: Pairs, trial: TrialRecord) -> None:
    """Without labels, only the numbers of detections can be compared."""
    counts = {
        name: [round(mean(pair[side].counts.get(name, 0) for pair in pairs)) for side in (0, 1)]
        for name in pairs[0][0].counts
    }
    total = np.sum(list(counts.values()), axis=0).tolist()
    verdict.signs = _signs({"detections": total}) or _signs(
        {f"detections of {name}": own for name, own in counts.items()}
    )
    if not (total[0] or verdict.signs):
        verdict.signs = ["it detects nothing"]
    title = marked(trial.variant, trial.oracle, trial.labelled_cameras)
    harm = f"Sign of harm: {'; '.join(verdict.signs[:3])}. " if verdict.signs else ""
    verdict.line = (
        f"{verdict.domain}: cannot tell whether {title} beats {verdict.baseline} without test "
        f"labels. {harm}`dafw review` picks frames to label."
    )


def _signs(counts: dict[str, list[int]]) -> list[str]:
    return [
        f"{what} {'multiply' if now > before else 'vanish'}, from {before} to {now}"
        for what, (now, before) in counts.items()
        if abs(now - before) >= HARMFUL_COUNT
        and max(now, before) >= HARMFUL_FACTOR * min(now, before)
    ]
