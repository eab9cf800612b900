"""The repository and commit that a workflow's `uses:` should name for this copy of codegen-diff."""

import json
import re
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from codegen_diff.errors import UsageError
from codegen_diff.resources import PACKAGE
from codegen_diff.sides.git import git

_REPOSITORY = r"[\w.-]+/[\w.-]+"
# This matches https://host/owner/name.git, ssh://git@host/owner/name and git@host:owner/name.git.
_REMOTE = re.compile(rf"(?:(?:https?|ssh|git)://[^/]+/|[^/:]+:(?!/))({_REPOSITORY}?)(?:\.git)?/?", re.ASCII)


def parse(reference: str) -> str:
    if not re.fullmatch(rf"{_REPOSITORY}@[\w./-]+", reference, re.ASCII):
        fix = "Give the repository that holds codegen-diff and a commit or tag of it, as in OWNER/codegen-diff@v0.1.0."
        raise UsageError(f"--action cannot be {reference!r}.", fix)
    return reference


def installed() -> str | None:
    """Return where this copy came from: a release's wheel says so, and pip notes a git URL or a clone (PEP 610)."""
    if (stamp := PACKAGE / "action.txt").is_file():
        return stamp.read_text().strip()
    try:
        origin = json.loads(metadata.distribution("codegen-diff").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:") and Path(clone := unquote(urlsplit(url).path), ".git").exists():
        url = git("config", "remote.origin.url", cwd=Path(clone), allowed=(0, 1, 128)).strip()
        commit = commit or git("rev-parse", "--verify", "HEAD", cwd=Path(clone), allowed=(0, 128)).strip()
    found = _REMOTE.fullmatch(url)
    return f"{found[1]}@{commit}" if found and commit else None
