"""A virtual card gives the sources, resources and decisions that the real one gave for the corpus."""

import json

import pytest

from devices import recordings
from projects import PYTHON

pytestmark = pytest.mark.cards

RECORDED = json.loads(recordings.RECORDINGS.read_text())
# It branches on a sum of random numbers, though inside the graph.
APPROXIMATE = ["operators::control_flow@inductor:cuda"]
# Dynamo numbers its inputs in another order under another Python.
BY_PYTHON = ["hugging_face::bert@inductor:cuda"]


@pytest.mark.parametrize("card", RECORDED)
def test_the_virtual_card_generates_what_the_real_one_did(card, cache_dir):
    recorded = RECORDED[card]
    torch, python = recordings.versions(PYTHON)
    assert torch == recorded["torch"], "`make test-cards` sets up the release that was recorded"

    observed = recordings.observe(card, cache_dir, PYTHON)
    captures = {case: each.capture for case, each in observed.items()}
    digests = {case: each.error or each.skipped or recordings.digest(each.capture) for case, each in observed.items()}
    assert digests.keys() == recorded["cases"].keys()
    differing = {case: digest for case, digest in digests.items() if digest != recorded["cases"][case]}
    assert differing.keys() <= set(() if python == recorded["python"] else BY_PYTHON), differing
    assert [case for case, each in captures.items() if not each.sources] == []
    assert [case for case, each in captures.items() if each.approximate] == APPROXIMATE
