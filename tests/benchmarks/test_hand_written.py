"""Our own kernels on a virtual H100, against what a real one reported and took."""

import statistics
from importlib import import_module
from pathlib import Path

import pytest

from projects import PYTHON

pytestmark = [pytest.mark.compiler, pytest.mark.cards]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        benchmark = import_module("hand_written")
    root = benchmark.project(tmp_path_factory.mktemp("patterns"), None)
    return list(benchmark.samples(benchmark.captures(root, PYTHON, cache_dir=tmp_path_factory.mktemp("cache"))))


def test_resources_equal_the_real_cards(samples):
    assert len(samples) == 110
    assert [(each.resources, each.real_resources) for each in samples if not each.agrees] == []


def test_every_launch_has_a_price_near_its_time(samples):
    factors = [max(each.ratio, 1 / each.ratio) for each in samples]
    assert statistics.median(factors) < 1.3 and max(factors) < 4
