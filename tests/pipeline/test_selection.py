import pytest

from codegen_diff.errors import UsageError
from codegen_diff.pipeline.selection import Selection

IDS = ["norms::rms[dtype=float32]@inductor:cpu", "norms::layer@aoti:cuda", "t.py::test_a[two words (1)]"]


@pytest.mark.parametrize(
    ("keyword", "expected"),
    [
        (None, [0, 1, 2]),
        ("NORMS", [0, 1]),
        ("norms and not cuda", [0]),
        ("test_a or dtype and cuda", [2]),
        ("(test_a or dtype) and not (cpu)", [2]),
        ("rms[dtype=float32]", [0]),
        (IDS[2], [2]),
    ],
)
def test_keywords(keyword, expected):
    assert Selection(keyword=keyword).named(IDS) == [IDS[index] for index in expected]


@pytest.mark.parametrize("keyword", ["a and", "(a", "a b", "a)", "not", "(" * 5000])
def test_wrong_keywords(keyword):
    with pytest.raises(UsageError, match="-k cannot be"):
        Selection(keyword=keyword).named(IDS)


def test_every_case_is_in_exactly_one_shard_and_no_shard_is_idle():
    shards = [Selection(shard=(index, 4)) for index in range(1, 5)]
    homes = [[shard for shard in shards if shard.in_shard(f"file::case{number}")] for number in range(200)]
    assert {len(home) for home in homes} == {1}
    assert min(homes.count([shard]) for shard in shards) > 30
