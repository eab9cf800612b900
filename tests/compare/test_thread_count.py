import pytest

HEADER = "import torch\nfrom codegen_diff import fixture\n"
CASE = "    return torch.sin, (torch.randn(1 << 20),)\n"


@pytest.mark.compiler
def test_a_projects_own_thread_count_reaches_its_code_and_no_other_case(project):
    setting = "<<pass|torch.set_num_threads(1)>>"
    project.commit_sides(
        {
            "fixtures/a.py": f"{HEADER}{setting}\n@fixture\ndef at_import():\n{CASE}",
            "fixtures/b.py": f"{HEADER}@fixture\ndef in_fixture():\n    {setting}\n{CASE}@fixture\ndef rest():\n{CASE}",
        }
    )
    run = project.run("compare", "HEAD~", "HEAD", "--verify", "none")
    assert run.statuses == {"at_import": "changed", "in_fixture": "changed", "rest": "unchanged"}
    for name in ("at_import", "in_fixture"):
        assert [(one["kind"], one["effect"]) for one in run.case(name)["findings"]] == [("parallelism", "worse")]
