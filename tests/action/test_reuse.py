"""An earlier report answers only where a full comparison would give the same."""

import json
import shutil
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from launcher import comparison, images, place, reuse, steps
from launcher.cache import SavedCache

from action.jobs import job, lend_environment
from action.origin import Origin, git

pytestmark = pytest.mark.compiler

FIXTURES = """
from pathlib import Path
from codegen_diff import fixture
import lib

def generate():
    optional = Path("docs/optional.md")
    parts = [lib.WORD, Path("docs/read.md").read_text(), Path("links/latest").read_text(), optional.exists()]
    return {"out.txt": repr([*parts, sorted(path.name for path in Path("listed").iterdir())])}

@fixture(backends=["custom"])
def text():
    return generate, ()
"""
FILES = {
    "fixtures/ops.py": FIXTURES,
    "codegen-diff.toml": 'gpu = "none"\nfail-on = ["broken", "checks", "changed"]\n',
    "lib.py": "WORD = 'a'\n",
    "links/latest": Path("../docs/linked.md"),
    ".gitignore": "*.so\n",
    **dict.fromkeys(["README.md", "docs/read.md", "docs/linked.md", "docs/guide.md", "listed/a.md"], "Words\n"),
    "scripts/deploy_site.py": "print()\n",
}
DOCS = {"docs/guide.md": "Other words\n"}
LABEL = {"action": "labeled"}


class FullComparisonError(Exception):
    pass


class Repository:
    """Runs the step `compare` on one self-hosted runner, with this machine in place of the container."""

    def __init__(self, root, patch):
        self.root, self.patch, self.number = root, patch, 0
        self.origin = Origin(root / "origin")
        self.origin.commit("main", FILES)
        patch.setattr(place, "choose", lambda job, role, base="": place.Host(job, role))

    def propose(self, files):
        self.number += 1
        self.origin.commit(f"topic-{self.number}", files, message=f"Proposal {self.number}")
        self.commits = [self.origin.tip("main"), self.origin.trial_merge(f"topic-{self.number}")]
        self.check_out()

    def check_out(self):
        shutil.rmtree(self.root / "workspace", ignore_errors=True)
        self.origin.check_out(self.commits[1], self.root / "workspace")
        git(self.root / "workspace", "fetch", "--quiet", "--depth=1", "origin", self.commits[0])

    def start(self, event="pull_request", payload=None, env=None, **inputs):
        env = dict(zip(("CODEGEN_DIFF_BASE", "CODEGEN_DIFF_HEAD"), self.commits, strict=True)) | (env or {})
        env |= {"GITHUB_REF": "refs/heads/main", "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
        self.job = job(self.root, event, {"pull_request": {"number": self.number}, **(payload or {})}, env, **inputs)
        lend_environment(self.job)
        return self.job

    def compare(self, *arguments, **inputs):
        steps.compare(self.start(*arguments, **inputs))
        return self.job.report()

    def warm(self, **inputs):
        self.commits = [self.origin.tip("main")] * 2
        self.check_out()
        return self.compare("push", **inputs)

    def reuses(self, *arguments, **inputs):
        def refuse(*_):
            raise FullComparisonError

        with self.patch.context() as patch:
            patch.setattr(comparison, "run", refuse)
            try:
                return bool(self.compare(*arguments, **inputs))
            except FullComparisonError:
                return False

    def records(self):
        """Those of this pull request, which begins with the default branch's."""
        with SavedCache(self.start()).opened() as folder:
            return list(folder.glob("store/reports/*/*.zip"))


@pytest.fixture(scope="module")
def warmed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        repository = Repository(tmp_path_factory.mktemp("reuse"), patch)
        assert repository.warm()["verdict"] == "unchanged"
        yield repository


INERT = {
    "an edited document": DOCS,
    "new and deleted documents": {"docs/new/page.md": "Words", "docs/guide.md": None},
    "a script that nothing imports": {"scripts/deploy_site.py": "print(1)\n"},
}


@pytest.mark.parametrize("files", INERT.values(), ids=list(INERT))
def test_a_change_that_no_case_can_see_is_answered_under_its_own_commits(warmed, files):
    warmed.propose(files)
    assert warmed.reuses()
    report = warmed.job.report()
    assert [report[side]["commit"] for side in ("base", "head")] == report["reproduce"][2:4] == warmed.commits
    assert (warmed.job.out / report["cases"][0]["head"]["sources"][0]).read_text().startswith("['a', 'Words")


@pytest.mark.slow
@pytest.mark.parametrize("files", INERT.values(), ids=list(INERT))
def test_that_answer_is_the_report_of_a_full_comparison(warmed, files):
    warmed.propose(files)
    assert warmed.reuses()
    assert warmed.job.report() == warmed.compare(env={"GITHUB_RUN_ATTEMPT": "2"})


DOUBTFUL = {
    "an imported module": {"lib.py": "WORD = 'b'\n"},
    "a module that nothing imports, whose lines are unreached": {"other.py": "WORD = 'b'\n"},
    "a document that a case reads": {"docs/read.md": "Other"},
    "a document behind a link": {"docs/linked.md": "Other"},
    "a document that a case looked for": {"docs/optional.md": ""},
    "a document in a folder that a case lists": {"listed/b.md": ""},
    "a package that hides a module": {"lib/__init__.py": "WORD = 'b'\n"},
    "a new fixture file": {"fixtures/more/new.py": "from ops import fixture\n"},
    "the settings": {"codegen-diff.toml": 'gpu = "none"\n'},
    "misnamed settings": {".codegen-diff.toml": ""},
    "a module that comes to import the decorator": {"scripts/deploy_site.py": "from codegen_diff import fixture\n"},
    "the attributes of files": {"docs/.gitattributes": "*.md eol=crlf\n"},
    "a new link": {"docs/link.md": Path("guide.md")},
    "a copy of an installed package": {"vendor/torch/notes.md": "Words"},
}


@pytest.mark.parametrize("files", DOUBTFUL.values(), ids=list(DOUBTFUL))
def test_a_change_that_might_matter_is_compared_in_full(warmed, files):
    warmed.propose(DOCS | files)
    assert not warmed.reuses()


def test_a_base_that_has_moved_is_compared_in_full_even_if_head_is_as_before(warmed):
    warmed.propose({"lib.py": "WORD = 'b'\n"})
    warmed.commits.reverse()
    warmed.check_out()
    assert not warmed.reuses(payload=LABEL)


@pytest.mark.parametrize(
    "options",
    [
        {"args": "--builtin"},
        {"torch": "2.11.0"},
        {"install": "pip install einops"},
        {"image": "ours@sha256:1"},
        {"env": {"CODEGEN_DIFF_ENV": "MODE", "MODE": "fast"}},
        {"env": {"GITHUB_RUN_ATTEMPT": "2"}},
        {"event": "workflow_dispatch"},
        {"event": "schedule"},
    ],
    ids=str,
)
def test_other_inputs_and_a_request_for_a_fresh_look_are_compared_in_full(warmed, options):
    warmed.propose(DOCS)
    assert not warmed.reuses(**options)


def test_another_release_of_the_action_compares_in_full(warmed, monkeypatch):
    monkeypatch.setattr(images, "sources", lambda: "other")
    warmed.propose(DOCS)
    assert not warmed.reuses()


@pytest.mark.parametrize("name", ["built.so", "generated.py"])
def test_a_file_from_an_earlier_step_is_compared_in_full(warmed, name):
    warmed.propose(DOCS)
    (warmed.job.workspace / name).write_text("")
    assert not warmed.reuses()


@pytest.mark.parametrize(
    ("inputs", "files", "reused"),
    [
        ({"install": "pip install -r requirements.txt"}, DOCS, True),
        ({"install": "pip install -r requirements.txt"}, {"scripts/deploy_site.py": ""}, False),
        ({"install": "pip install einops && make"}, DOCS, False),
        ({"install": "pip install einops\nmake"}, DOCS, False),
        ({"image": "ours:latest"}, DOCS, False),
        ({"container": "none"}, DOCS, False),
        ({"gpus": "all"}, DOCS, False),
    ],
)
def test_what_no_trace_shows_is_compared_in_full(warmed, monkeypatch, inputs, files, reused):
    recipe = reuse._recipe(warmed.start())
    monkeypatch.setattr(reuse, "_recipe", lambda _: recipe)  # as if the default branch had had these inputs
    warmed.propose(files)
    assert warmed.reuses(**inputs) == reused


def edit(name, change):
    def damage(record):
        with ZipFile(record) as file:
            members = {member: file.read(member) for member in file.namelist()}
        members[name] = json.dumps(change(json.loads(members[name])))
        with ZipFile(record, "w") as file:
            for member, data in members.items():
                file.writestr(member, data)

    return damage


DAMAGE = {
    "cut short": lambda record: record.write_bytes(record.read_bytes()[:-30]),
    "of other inputs": edit("facts.json", lambda facts: facts | {"recipe": "other"}),
    "no trees": edit("facts.json", lambda facts: facts | {"trees": []}),
    "another shape": edit("facts.json", lambda facts: [facts]),
    "no dependencies": edit("facts.json", lambda facts: facts | {"dependencies": "{}"}),
    "an invalid report": edit("report.json", lambda report: report | {"cases": 1}),
    "an incomplete report": edit("report.json", lambda report: report | {"verdict": "incomplete"}),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=list(DAMAGE))
def test_a_damaged_record_is_passed_over(warmed, damage):
    warmed.propose(DOCS)
    (record,) = warmed.records()
    damage(record)
    assert not warmed.reuses()
    assert list(warmed.job.out.iterdir()) == []


def test_without_a_cache_even_a_label_is_compared_in_full(warmed):
    warmed.propose(DOCS)
    assert not warmed.reuses(payload=LABEL, env={"RUNNER_ENVIRONMENT": "github-hosted"})


def test_only_a_label_reuses_a_report_of_the_same_commits_whatever_it_depends_on(warmed):
    for payload in (LABEL, {"action": "reopened"}):
        warmed.propose({})
        warmed.commits[1] = warmed.commits[0]
        (warmed.job.workspace / "built.so").write_text("")
        assert warmed.reuses(payload=payload) == (payload == LABEL)


def test_after_a_run_that_was_cut_short_a_label_brings_no_earlier_report_back(warmed):
    warmed.propose(DOCS)
    assert not warmed.reuses(env={"GITHUB_RUN_ATTEMPT": "2"})
    assert not warmed.reuses(payload=LABEL)


@pytest.mark.slow
def test_a_label_reuses_its_own_pull_requests_report_until_a_later_run_fails_to_confirm_it(warmed):
    warmed.propose({"lib.py": "WORD = 'b'\n"})
    first = warmed.compare()
    assert first["failed_on"] == ["changed"]
    (warmed.job.workspace / "built.so").write_text("")  # so that nothing but the label can be the reason
    assert warmed.reuses(payload=LABEL)
    assert warmed.job.report() == first

    warmed.number += 1
    assert not warmed.reuses(payload=LABEL)
    warmed.number -= 1
    assert not warmed.reuses(env={"GITHUB_RUN_ATTEMPT": "2"})
    assert not warmed.reuses(payload=LABEL)


@pytest.mark.parametrize(
    "fields",
    [
        {"verdict": "failed", "failed_on": ["checks", "changed"]},
        {"verdict": "incomplete"},
        {"verdict": "changed", "untested": ["A submodule"]},
        {"verdict": "changed", "cases": [{"status": "flaky"}]},
        {"verdict": "changed", "cases": [{"status": "broken"}]},
        {"verdict": None},
    ],
    ids=str,
)
def test_a_run_that_failed_or_was_incomplete_leaves_no_record(tmp_path, fields):
    this = job(tmp_path)
    for changes, records in ((fields, 0), ({}, 1)):
        (this.out / "report.json").write_text(json.dumps({"verdict": "changed", "cases": []} | changes))
        reuse.keep(this, tmp_path / "cache", ["a", "b"], tmp_path / "absent")
        assert len(list(tmp_path.glob("cache/**/*.zip"))) == records


UNTRACEABLE = {
    "a case that reads the history": (
        {"lib.py": "import subprocess\nWORD = subprocess.getoutput('git log --format=%s')\n"},
        {},
    ),
    "a linked folder of fixtures": ({"fixtures/more": Path("../scripts")}, {}),
    "no cache": ({}, {"args": "--no-cache"}),
}


@pytest.mark.slow
@pytest.mark.parametrize(("files", "inputs"), UNTRACEABLE.values(), ids=list(UNTRACEABLE))
def test_a_report_whose_dependencies_are_unknown_answers_for_no_other_commit(tmp_path, monkeypatch, files, inputs):
    repository = Repository(tmp_path, monkeypatch)
    repository.origin.commit("main", files)
    assert repository.warm(**inputs)["verdict"] == "unchanged"
    repository.propose(DOCS)
    assert not repository.reuses(**inputs)
