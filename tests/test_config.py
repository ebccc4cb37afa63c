"""Experiment files, overlays and --set."""

import jsonschema
import pytest
from ruamel.yaml import YAML
from samples import write_text

import dafw
from dafw.config.experiment import load_experiment, shipped_files

BASE = "detector: {type: retinanet}\n"


@pytest.fixture
def load(tmp_path):
    def parse(text, *overlays, set=()):
        files = [
            write_text(tmp_path / f"dir{n}/file.yaml", t) for n, t in enumerate((text, *overlays))
        ]
        return load_experiment(files[0], files[1:], set).variants

    return parse


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trian: {}", r"line 2: trian: is not a known key. Did you mean 'train'\?"),
        ("train:\n  step: 5", r"line 3: train.step: .*Did you mean 'steps'\?"),
        (
            "variants:\n  a:\n    aligners: [{type: grl, level: [c3]}]",
            r"line 4: aligners.0.level: .*'levels'",
        ),
        ("aligners: [{type: gr1}]", "'gr1' is not an installed aligner. Did you mean 'grl'"),
        ("aligners: [grl]", r"expected \{type: NAME"),
        ("defaults: {retinanet: {widht: 3}}", r"line 2: detector.widht: .*'width'"),
        ("train: {steps: many}", "line 2: train.steps: .*integer.*not 'many'"),
        ("train: {lr: .nan}", "train.lr: .*finite"),
        ("train: {steps: 1, steps: 2}", "line 2: .*duplicate key"),
        ("train: [", "not valid YAML"),
        ("data: {source: {name: a}}", "data.source.train: is required"),
        ("data: {source: {name: a, train: '${NO_SUCH}/x'}}", "variable NO_SUCH is not set"),
        ("variants: {../up: {}}", "names a folder"),
        ("aligners: [{type: da_faster}]", "reads 'roi', which retinanet does not have"),
        (
            "aligners: [{type: grl}]\nvariants: {a: {detector: {freeze: c3}}}",
            "beneath which all is frozen",
        ),
        ("variants: {a: {detector: {weights: coco}}}", "COCO weights need backbone: resnet50"),
        ("variants: {a: {detector: {weights: pretraned}}}", "Did you mean 'pretrained'"),
        ("x: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_mistakes_name_the_place_and_the_fix(text, message, load):
    with pytest.raises(dafw.UserError, match=message):
        load(BASE + text)


def test_an_overlays_mistake_names_the_overlay(load):
    with pytest.raises(dafw.UserError, match=r"dir1/file.yaml, line 2: train.steps"):
        load(BASE + "train: {steps: 5}", "\ntrain: {steps: -1}")


def test_yaml_that_expands_without_bound_is_refused(load):
    laughs = "a0: &a0 [x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)
    )
    for text in (laughs, "a: &a [*a]"):
        with pytest.raises(dafw.UserError, match="expands to over 100,000 values"):
            load(text)
    with pytest.raises(dafw.UserError, match="limit of 1 MB"):
        load("#" * 2**21)


def test_files_as_people_type_them(load):
    text = (
        "\ufeff"
        + BASE
        + "train: {lr: 2e-4, steps: '50'}\r\ndata: {classes: {no: 7}}\r\nvariants:\r\n  2024:\r\n"
    )
    recipe = load(text)["2024"]
    assert (recipe.train.lr, recipe.train.steps, recipe.data.classes) == (2e-4, 50, {"no": "7"})


def test_precedence_is_defaults_file_overlay_variant_set(load):
    file = "detector: {type: retinanet, width: 1}\nvariants: {a: {}, b: {detector: {width: 3}}}"
    overlay = "defaults: {retinanet: {width: 9, tower_depth: 7}}"

    def widths(*overlays, **options):
        return [recipe.detector.width for recipe in load(file, *overlays, **options).values()]

    assert load(file, overlay)["b"].detector.tower_depth == 7
    assert widths(overlay) == [1, 3]
    assert widths("detector: {width: 2}") == [2, 3]
    assert widths(set=["detector.width=4"]) == [4, 4]
    assert widths(set=["variants.a.detector.width=5"]) == [5, 3]


def test_another_detector_keeps_the_settings_that_it_shares(load):
    text = "detector: {type: retinanet, backbone: resnet50, tower_depth: 4}\n"
    detector = load(text + "variants: {a: {detector: {type: faster_rcnn}}}")["a"].detector
    assert (detector.type, detector.backbone) == ("faster_rcnn", "resnet50")


def test_setting_a_plugin_touches_only_the_variants_that_have_it(load):
    text = BASE + "variants: {a: {}, b: {aligners: [{type: grl}]}}"
    variants = load(text, set=["aligners.0.levels=[c4]"])
    assert (variants["a"].aligners, variants["b"].aligners[0].levels) == ([], ("c4",))
    with pytest.raises(dafw.UserError, match="no variant has the plugin"):
        load(text, set=["translator.steps=3"])


def test_paths_are_relative_to_the_file_that_holds_them(load, tmp_path, monkeypatch):
    (tmp_path / "sets").mkdir()
    monkeypatch.setenv("DATA", "sets")
    text = BASE + "data: {source: {name: s, train: a.json, test: t.json}}"
    overlay = "data: {source: {test: b.json}, targets: [{name: t, train: '${DATA}/c'}]}"
    data = load(text, overlay, set=["data.targets.0.test=d.json"])["default"].data
    refs = data.source.train, data.source.test, data.targets[0].train, data.targets[0].test
    assert [str(ref.path.relative_to(tmp_path)) for ref in refs] == [
        "dir0/a.json",
        "dir1/b.json",
        "sets/c",
        "d.json",
    ]
    assert (
        load(text, "data: {source: {name: new, train: n.json}}")["default"].data.source.test is None
    )


def test_a_search_expands_into_variants_that_are_the_same_each_time(load):
    text = (
        BASE + "variants: {a: {}, b: {aligners: [{type: grl}]}}\nsearch:\n  samples: 3\n  space:\n"
        "    train.lr: {log_uniform: [1e-4, 1e-2]}\n    train.optimizer: {choice: [sgd, adamw]}\n"
        "    aligners.0.levels: {grid: [[c3], [c3, c4]]}"
    )
    variants = load(text)
    searched = [recipe for name, recipe in variants.items() if name.startswith("b,")]
    assert variants == load(text)
    assert sorted(len(recipe.aligners[0].levels) for recipe in searched) == [1, 1, 1, 2, 2, 2]
    assert len({r.train.lr for r in searched if 1e-4 <= r.train.lr <= 1e-2}) == 6
    assert {recipe.train.optimizer for recipe in searched} == {"sgd", "adamw"}


def test_the_schema_accepts_every_shipped_file_and_knows_the_plugins():
    validator = jsonschema.Draft202012Validator(dafw.schema())
    for file in shipped_files().values():
        validator.validate(YAML(typ="safe").load(file))
    assert validator.is_valid({"variants": {"a": {"aligners": [{"type": "grl", "penalty": 2}]}}})
    assert not validator.is_valid(
        {"variants": {"a": {"aligners": [{"type": "grl", "penalti": 2}]}}}
    )


def test_a_baseline_can_take_the_steps_of_another_variant_and_its_rounds():
    def steps(*settings):
        return (
            load_experiment("selftrain", (), settings, ["source_only"])
            .variants["source_only"]
            .train.steps
        )

    assert steps("train.steps=30") == 30 + 2 * 10
    assert (
        steps("train.steps=30", "pseudo_labeler.thresholds=[0.5]", "pseudo_labeler.steps=7") == 37
    )
