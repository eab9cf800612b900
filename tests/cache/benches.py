"""A project that is compared again and again, to see which jobs the cache spares."""

from dataclasses import replace

from codegen_diff import run
from codegen_diff.pool.pool import Pool
from codegen_diff.settings.options import Options, Progress
from codegen_diff.sides import prepare
from codegen_diff.sides.git import Repository
from codegen_diff.sides.prepare import Revision
from projects import PYTHON, Project


def name_of(case_id):
    return case_id.partition("how=")[2].partition("]")[0] or case_id.partition("::")[2].partition("@")[0]


class Bench:
    """Compares in this process, so that many comparisons share one warm compiler and their jobs can be counted."""

    def __init__(self, folder, patch, files, **settings):
        self.settings = settings
        self.project = Project(folder / "project", None)
        self.cache = folder / "cache"
        self.start = self.project.commit(files)
        self.sessions = {}
        self.ran = []
        run = Pool.run
        patch.setattr(Pool, "run", lambda pool, request: self.ran.append(request) or run(pool, request))

    def compare(self, base, cached=True, shared=True, output=None, keyword=None):
        options = Options(
            repo=self.project.root,
            cache_dir=self.cache,
            cached=cached,
            overrides={"verify": "none", **self.settings},
            base_python=PYTHON,
            head_python=PYTHON,
        )
        options = replace(options, selection=replace(options.selection, keyword=keyword))
        if shared and cached not in self.sessions:
            with prepare.one_side(options, Progress()) as side:
                self.sessions[cached] = prepare.open_session(side, options)
        self.ran.clear()
        revisions = Revision(base, base), Revision("working tree", None)
        session = self.sessions[cached] if shared else None
        return run.compare(Repository.find(self.project.root), *revisions, options, output, Progress(), session)

    @property
    def captured(self):
        return {name_of(request.case) for request in self.ran if request.action == "capture"}

    def reset(self):
        self.project.git("reset", "-q", "--hard", self.start)
        self.project.git("clean", "-fdq")

    def close(self):
        for session in self.sessions.values():
            session.__exit__()


def changed(report):
    return {name_of(case.id) for case in report.cases if case.status != "unchanged"}
