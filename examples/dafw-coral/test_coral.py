from dafw_coral import CoralSpec

from dafw.testing import check


def test_keeps_the_aligner_contract():
    check(CoralSpec())
    check(CoralSpec(domains="binary"))
