"""On a real card one process runs case after case. These tests have it do so without one."""

import shutil
from collections import defaultdict
from pathlib import Path

import pytest

from codegen_diff import working_tree
from codegen_diff.pool import residents
from codegen_diff.settings.options import Options, Progress, Selection
from projects import PYTHON, Project

pytestmark = pytest.mark.compiler

FIXTURES = """
    import functools, os, random
    import torch
    from codegen_diff import fixture

    SCALE, TABLE, WEIGHT = 2, {"nested": [1]}, torch.ones(8)
    BEHAVIOURS = []

    class Settings:
        shift = 1

    @functools.cache
    def remembered():
        return len(BEHAVIOURS)

    def set_a_global():
        global SCALE
        SCALE = 3

    LEAKS = {
        "nothing": lambda: None,
        "global": set_a_global,
        "container": lambda: TABLE["nested"].append(2),
        "attribute": lambda: setattr(Settings, "shift", 2),
        "tensor": lambda: WEIGHT.add_(1),
        "layout": lambda: setattr(WEIGHT, "data", torch.ones(16)[::2]),
        "stance": lambda: torch.compiler.set_stance("force_eager"),
        "cache": remembered,
        "variable": lambda: os.environ.update(FLAVOUR="mint"),
        "setting": lambda: setattr(torch._inductor.config.cpp, "simdlen", 1),
        "flag": lambda: torch.set_float32_matmul_precision("high"),
        "default": lambda: torch.set_default_dtype(torch.float64),
        "function": lambda: setattr(torch.nn.functional, "gelu", lambda x: x),
        "lowering": lambda: torch._inductor.lowering.lowerings.pop(torch.ops.aten.erf.default),
        "operator": lambda: torch.library.define("mine::op", "(Tensor x) -> Tensor"),
        "rule": lambda: torch._dynamo.allow_in_graph(set_a_global),
        "hook": lambda: torch.nn.modules.module.register_module_forward_hook(lambda *_: None),
        "import": lambda: __import__("late"),
        "error": lambda: 1 / 0,
        "crash": os.abort,
    }

    @fixture(params={"leak": list(LEAKS), "turn": [1, 2]}, backends=["custom"])
    def case(leak, turn):
        with open(os.environ["LOG"], "a") as file:
            print(leak, turn, os.getpid(), file=file)
        if turn == 1:
            LEAKS[leak]()
        return (lambda: {"value.txt": "same"}), ()
"""


# Each case's first run finds the card full. A later one does if any other case is running.
CROWDED = """
    import os, pathlib, time
    import torch
    from codegen_diff import fixture

    @fixture(params={"size": [1, 2, 3, "too large"]}, backends=["custom"])
    def case(size):
        card = pathlib.Path(os.environ["CARD"])
        is_first = not (card / f"{size}.ran").exists()
        (card / f"{size}.ran").touch()
        (held := card / f"{size}.held").touch()
        time.sleep(0.3)
        users = len(list(card.glob("*.held")))
        held.unlink()
        if is_first or users > 1 or size == "too large":
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return (lambda: {"value.txt": "same"}), ()
"""


def observe(root, cache_dir, jobs=1, **selection):
    options = Options(
        repo=root, cache_dir=cache_dir, cached=False, head_python=PYTHON, jobs=jobs, overrides={"gpu": "h100"}
    )
    options = Options(**{**vars(options), "selection": Selection(**selection)})
    return {each.assertions.case.id: each for each in working_tree.observations(options, Progress(), strict=False)}


def test_a_process_stays_only_after_a_case_that_left_nothing_behind(tmp_path, cache_dir, monkeypatch):
    monkeypatch.setattr(residents, "are_worthwhile", lambda _: True)
    monkeypatch.setattr("codegen_diff.cache.session.Session.in_parallel", lambda _, work, items: list(map(work, items)))
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    project = Project(tmp_path / "project", cache_dir)
    project.commit({"fixtures/leaks.py": FIXTURES, "late.py": ""})
    observed = observe(project.root, cache_dir)

    processes = defaultdict(list)
    for leak, turn, process in map(str.split, (tmp_path / "log").read_text().splitlines()):
        processes[leak, turn].append(process)
    assert {leak for leak, _ in processes if processes[leak, "1"][-1] == processes[leak, "2"][0]} == {"nothing"}
    # A case that fails after others have run in its process gets a fresh one.
    assert {leak for (leak, _), each in processes.items() if len(set(each)) == 2} == {"error", "crash"}
    assert [name.partition("[")[2][:10] for name, each in observed.items() if each.error] == [
        "leak=crash",
        "leak=error",
    ]


def test_a_case_that_finds_the_card_full_runs_again_alone(tmp_path, cache_dir, monkeypatch):
    monkeypatch.setattr(residents, "are_worthwhile", lambda _: True)
    monkeypatch.setenv("CARD", str(tmp_path))
    project = Project(tmp_path / "project", cache_dir)
    project.commit({"fixtures/crowded.py": CROWDED})
    observed = observe(project.root, cache_dir, jobs=3)

    errors = [(name, each.error) for name, each in observed.items() if each.error]
    assert len(observed) == 4
    assert [("too" in name, "out of memory" in error) for name, error in errors] == [(True, True)]


@pytest.mark.long
def test_cases_generate_in_one_process_what_they_do_alone(tmp_path, cache_dir, monkeypatch):
    (tmp_path / "fixtures").mkdir()
    for name in ("programs.py", "training.py", "fusers.py"):
        shutil.copy(Path(__file__).parents[2] / "fixtures" / name, tmp_path / "fixtures")
    alone = observe(tmp_path, cache_dir, devices=("cuda",))
    monkeypatch.setattr(residents, "are_worthwhile", lambda _: True)
    handed, hand_over = [], residents.Process.hand_over
    monkeypatch.setattr(residents.Process, "hand_over", lambda *given: handed.append(hand_over(*given)))
    together = observe(tmp_path, cache_dir, devices=("cuda",))

    sharing = [name for name in alone if not name.startswith("fusers::")]
    assert len(sharing) / 2 < len(handed) < len(sharing)
    assert [name for name in alone if together[name].capture != alone[name].capture] == []
