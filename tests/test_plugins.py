"""The plugin host, and the contracts that every installed method keeps."""

import json
import re
from typing import Literal

import pytest
from samples import REPOSITORY, TINY_VIT, cli, install

from dafw import testing
from dafw.plugin.registry import registry
from dafw_plugins.aligners.specs import GrlSpec

EXAMPLE = (REPOSITORY / "examples/dafw-coral/dafw_coral.py").read_text()
# These methods' names are also ordinary words, or libraries.
WORDS = {"chain", "close_up", "huggingface", "mosaic", "recolour", "resnet", "timm", "vit"}
METHODS = registry().methods.keys() - WORDS
QUICK = {
    "cyclegan": {"steps": 2},
    "box_probe": {"backbone": TINY_VIT},
    "vit": {"name": TINY_VIT},
    "bag_of_words": {"words": 20, "size": 64},
    "fisher_vector": {"gaussians": 4, "dimensions": 8, "size": 64},
    "pretrained_network": {"model": "resnet18", "weights": None, "size": 64},
}


@pytest.mark.parametrize("name", sorted(registry().methods.keys() - {"huggingface"}))
def test_every_method_keeps_its_contract(name):
    """A Hugging Face detector has no default network, and is checked with its own tests."""
    spec = registry().methods[name].spec
    testing.check(spec(**QUICK.get(name, {})))
    if "domains" in spec.model_fields:
        for domains in ("binary", "multiclass"):
            testing.check(spec(domains=domains))


def test_the_contract_catches_an_aligner_that_reads_the_padding():
    class Careless(GrlSpec):
        """Pools without the mask."""

        type: Literal["careless"] = "careless"

        def build(self, taps, domain_classes):
            aligner = super().build(taps, domain_classes)
            aligner.losses = lambda passes, progress: {"mean": passes[1].features("c3").mean()}
            return aligner

    with pytest.raises(AssertionError, match="padding must be masked"):
        testing.check(Careless())


def test_the_example_keeps_its_contract():
    namespace = {"__name__": "dafw_coral"}
    exec(EXAMPLE, namespace)
    testing.check(namespace["CoralSpec"]())


def test_broken_and_clashing_plugins_are_named_and_stop_no_other(tmp_path):
    site = tmp_path / "site"
    install(site, "a_broken", "import no_such_module")
    install(site, "b_misspelt", EXAMPLE.replace("def dafw_aligners", "def dafw_alligners"))
    install(site, "c_clashing", EXAMPLE.replace('"coral"', '"grl"'))
    found = json.loads(cli("plugins", "--json", env=install(site, "z_sound", EXAMPLE)).stdout)
    owners = {method["type"]: method["plugin"] for method in found["methods"]}
    assert (owners["coral"], owners["grl"]) == ("z_sound:method", "dafw:aligners")
    causes = ("a_broken.*no_such_module", "b_misspelt.*dafw_alligners", "c_clashing.*'grl'")
    assert len(found["problems"]) == 3 and all(map(re.search, causes, found["problems"]))


def test_editing_a_plugin_invalidates_just_its_stages(experiment, tmp_path):
    def training_keys(source):
        arguments = (
            "--set",
            "variants.aligned.aligners=[{type: coral, level: p3}]",
            "--dry-run",
            "--json",
        )
        result = cli("run", experiment, *arguments, env=install(tmp_path / "site", "coral", source))
        return [s["key"] for s in json.loads(result.stdout)["stages"] if s["kind"] == "train"]

    before, after = training_keys(EXAMPLE), training_keys(EXAMPLE.replace("1e-12", "1e-11"))
    assert before[0] == after[0] and before[1] != after[1]


def test_the_core_names_no_method():
    names = re.compile(
        "|".join(rf"(?<![a-z]){name.replace('_', '.?')}(?![a-z])" for name in METHODS),
        re.IGNORECASE,
    )
    files = [file for file in (REPOSITORY / "dafw").rglob("*") if file.suffix in (".py", ".html")]
    assert len(files) > 30
    assert [file.name for file in files if names.search(file.read_text())] == []
    assert not [word for file in files for word in WORDS if f'"{word}"' in file.read_text()]
