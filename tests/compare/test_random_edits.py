"""No edit that changes a model's results reads as unchanged."""

import json
import subprocess

import pytest

import random_models
from projects import PYTHON

pytestmark = pytest.mark.compiler


def differ(base, head):
    return any(abs(a - b) > 1e-3 for old, new in zip(base, head, strict=True) for a, b in zip(old, new, strict=True))


@pytest.mark.parametrize(
    "seeds",
    [pytest.param(range(1), marks=pytest.mark.long), pytest.param(range(1, 21), marks=pytest.mark.slow)],
    ids=["few", "many"],
)
def test_an_edit_that_changes_the_results_changes_the_case(project, seeds):
    pairs = {f"{kind}_{seed}": random_models.pair(kind, seed) for kind in random_models.KINDS for seed in seeds}
    fixtures = "from codegen_diff import fixture\n" + "".join(
        f"@fixture(**{settings})\ndef {name}(device):\n    import {name} as model\n    return model.make(device)\n"
        for name, (_, _, settings) in pairs.items()
    )
    results = []
    for side in (0, 1):
        project.commit({"fixtures/models.py": fixtures, **{f"{name}.py": pair[side] for name, pair in pairs.items()}})
        results.append(json.loads(subprocess.check_output([PYTHON, random_models.__file__], cwd=project.root)))
    different = [name for name in pairs if differ(results[0][name], results[1][name])]

    statuses = project.run("compare", "HEAD~", "HEAD", "--gpu", "h100", "--verify", "none").statuses

    assert len(different) >= 0.9 * len(pairs)
    assert {name: statuses[name] for name in different} == dict.fromkeys(different, "changed")
