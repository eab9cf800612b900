"""Which cache a run may read and write.

Captures are trusted once cached, so a pull request must never write where another run reads. GitHub's cache service
keeps that rule on its own runners. On a self-hosted one it is kept here, with a folder a pull request.
"""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from launcher.folders import locked, remove, scrub
from launcher.job import ActionJob, fingerprint

DEFAULT = "default"
IDLE_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class SavedCache:
    job: ActionJob

    @property
    def hosted(self) -> bool:
        return self.job.env.get("RUNNER_ENVIRONMENT") == "github-hosted"

    @property
    def scope(self) -> str | None:
        """Whose cache this run adds to. A manual run or a merge queue may run anyone's code, so it keeps nothing."""
        job = self.job
        if job.event == "pull_request":
            return f"pull-{int(job.payload['pull_request']['number'])}"
        if job.event in ("push", "schedule") and not job.input("head"):
            ref = job.env["GITHUB_REF"]
            return DEFAULT if ref == f"refs/heads/{job.default_branch}" else f"branch-{fingerprint(ref)}"
        return None

    @property
    def folder(self) -> Path:
        """For `--cache-dir`. actions/cache finds an entry only under the path that saved it."""
        if self.hosted:
            return Path(self.job.env["RUNNER_TEMP"]) / "codegen-diff-cache"
        return self._scopes / self.scope if self.scope else self.job.folder / "cache"

    @property
    def _scopes(self) -> Path:
        return self.job.kept / "caches" / fingerprint(self.job.env["GITHUB_REPOSITORY"])

    def outputs(self) -> dict[str, str]:
        """For actions/cache. Its entries never change, so each run saves a new one and restores the latest."""
        if not self.hosted:
            return {}
        prefix = f"codegen-diff-{self.job.variant}-"
        return {
            "store": str(self.folder / "store"),
            "key": f"{prefix}{self.job.env['GITHUB_RUN_ID']}-{self.job.env.get('GITHUB_RUN_ATTEMPT', 1)}",
            "prefix": prefix,
            "save": "true" if self.scope else "",
        }

    @contextmanager
    def opened(self) -> Iterator[Path]:
        """The folder, with the default branch's captures in it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder):  # no container may change the folder while we copy into it
            self.folder.touch()
            if not self.hosted:
                self._evict()
                if self.scope != DEFAULT:
                    self._inherit()
            yield self.folder

    def _inherit(self) -> None:
        shared, own = self._scopes / DEFAULT / "store", self.folder / "store"
        scrub(own)
        for entry in shared.rglob("*"):
            copy = own / entry.relative_to(shared)
            try:
                if entry.is_file() and not entry.is_symlink() and not copy.exists():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(entry, copy)  # a hard link would let the pull request change the original
            except OSError:
                continue  # evicted meanwhile, or something is in the way: the case is captured again

    def _evict(self) -> None:
        for folder in self._scopes.glob("*-*"):
            if folder.is_dir() and is_idle(folder):
                remove(folder)
                folder.with_suffix(".lock").unlink(missing_ok=True)


def is_idle(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > IDLE_SECONDS
