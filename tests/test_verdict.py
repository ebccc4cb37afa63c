"""The line that says whether a model is better, and the bootstrap beneath it."""

from dataclasses import replace

import numpy as np
import pytest

from dafw.data.boxes import Boxes
from dafw.data.sets import Category, ImageSet, LabelledSet
from dafw.metrics import bootstrap, scoring
from dafw.metrics.findings import examine
from dafw.metrics.matching import match
from dafw.reporting.record import RunRecord, StageRecord, TrialRecord
from dafw.reporting.verdict import verdicts

BOX = [0, 0, 50, 50]


def footage(count, video=True):
    """Images with one car each."""
    names = np.arange(count).astype(str)
    images = ImageSet(names, np.full((count, 2), 99), "", names, range(count))
    if video:
        images = replace(images, clips=np.zeros(count, int), times=np.arange(count, dtype=float))
    return LabelledSet(
        images, [Category(1, "car")], Boxes.of(range(count), [BOX] * count, [0] * count)
    )


def judge(stages, rows=(), **marks):
    trials = [
        TrialRecord(variant="source_only", seed=0, stages=[stages[0]]),
        TrialRecord(variant="adapted", seed=0, stages=[stages[1]], **marks),
    ]
    return verdicts(RunRecord(format=1, title="", trials=trials), rows)


def compare(truth, *frames_found, role="target", **marks):
    stages, rows = [], []
    for variant, frames in zip(("source_only", "adapted"), frames_found):
        found = truth.boxes[np.array(frames)]
        findings = examine(truth, found, match(truth, found), 0.5, "coco")
        stages.append(
            StageRecord(kind="score", key="", title="", seconds=0, domain="door", findings=findings)
        )
        row = {"variant": variant, "seed": 0, "domain": "door", "role": role}
        rows.append(row | {"ap50": scoring.ap50(truth, found)})
    return judge(stages, rows, **marks)


def test_a_gain_all_through_a_video_is_better_and_a_loss_is_worse():
    half, most = range(0, 100, 2), [n for n in range(100) if n % 10 != 1]
    (verdict,) = compare(
        footage(100), half, most, labelled_cameras={"door": 20}, seen_tests=["door"]
    )
    assert verdict.line.startswith("door: better. adapted (20 labelled frames) scores 90.1 AP50")
    assert verdict.line.endswith("also its unlabelled footage.") and not verdict.is_bad_news
    (verdict,) = compare(footage(100), most, half)
    assert verdict.line.startswith("door: worse.") and verdict.is_bad_news


def test_one_episode_is_no_evidence_though_as_many_scattered_frames_are():
    (episode,) = compare(footage(400), range(20, 400), range(400))
    (scattered,) = compare(footage(400), [n for n in range(400) if n % 20], range(400))
    assert episode.baseline_ap50 == scattered.baseline_ap50
    assert (episode.verdict, scattered.verdict) == ("cannot tell", "better")


def test_too_few_pictures_cannot_tell_but_a_lower_score_is_still_named():
    (verdict,) = compare(footage(3, video=False), [0, 1, 2], [0])
    assert verdict.verdict == "cannot tell" and verdict.interval is None
    assert "scores only 33.7 AP50 against 100.0" in verdict.line and verdict.is_bad_news


def test_the_source_gets_a_line_only_if_it_is_worse():
    assert not compare(footage(49), range(0, 49, 2), range(49), role="source")
    assert compare(footage(49), range(49), range(0, 49, 2), role="source")


def test_the_interval_holds_no_difference_about_as_often_as_it_says():
    rng, count, trials = np.random.default_rng(0), 8, 400
    draws = rng.multinomial(count, np.full(count, 1 / count), bootstrap.RESAMPLES) / count
    intervals = [bootstrap.interval([draws @ rng.normal(size=count)], count) for _ in range(trials)]
    assert 0.91 < np.mean([low < 0 < high for low, high in intervals]) < 0.99


def test_seeds_that_disagree_widen_the_interval():
    low, high = bootstrap.interval([np.full(1000, 0.3), np.full(1000, -0.1)], 20)
    assert low < 0 < high


def test_stretches_follow_time_and_stay_within_a_clip():
    images = footage(64).images
    images = replace(images, clips=np.arange(64) % 2, times=np.arange(64.0)[::-1])
    numbers = bootstrap.stretches(images)
    assert np.bincount(numbers).tolist() == [8] * 8
    for number in range(8):
        assert np.ptp(images.clips[numbers == number]) == 0
        assert np.ptp(images.times[numbers == number]) == 14


@pytest.mark.parametrize(
    ("counts", "signs"),
    [
        ({"car": 110, "bus": 12}, []),
        ({"car": 20, "bus": 0}, ["detections vanish, from 110 to 20"]),
        ({"car": 400, "bus": 10}, ["detections multiply, from 110 to 410"]),
        ({"car": 100, "bus": 0}, ["detections of bus vanish, from 10 to 0"]),
    ],
)
def test_without_labels_it_cannot_tell_and_names_signs_of_harm(counts, signs):
    stage = StageRecord(kind="preview", key="", title="", seconds=0, domain="door")
    both = {"car": 100, "bus": 10}, counts
    (verdict,) = judge([stage.model_copy(update={"counts": own}) for own in both])
    assert (verdict.verdict, verdict.signs) == ("cannot tell", signs)
    assert "dafw review" in verdict.line and all(sign in verdict.line for sign in signs)
