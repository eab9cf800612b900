"""Runs the shipped workflows under `act`, with small stand-ins for GitHub's own actions."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from action.origin import Origin
from fake_github import FORK, REPOSITORY, TOKEN

ROOT = Path(__file__).parents[2]
HOME_REPO = {"id": 1, "owner": {"login": "acme"}, "full_name": REPOSITORY, "default_branch": "main"}
# By action: its inputs, and its script. $SERVICE is a folder that stands for GitHub's storage.
STAND_INS = {
    "actions/checkout": (
        ["persist-credentials"],
        # It leaves the token behind, as the real one does unless told otherwise.
        """git init -q -b unborn . && git remote add origin "file://$SERVICE/origin"
        git config http.https://github.example/.extraheader "AUTHORIZATION: $TOKEN"
        git fetch -q --depth=1 origin "$GITHUB_SHA" && git checkout -q --detach "$GITHUB_SHA" """,
    ),
    "actions/upload-artifact": (
        ["name", "path", "overwrite", "archive"],
        """if [ "$IN_ARCHIVE" = false ]; then IN_NAME=$(basename "$IN_PATH"); fi
        to="$SERVICE/artifacts/$GITHUB_RUN_ID/$IN_NAME"; rm -rf "$to"; mkdir -p "${to%/*}"; cp -rL "$IN_PATH" "$to"
        echo "artifact-url=https://github.example/artifacts/$IN_NAME" >>"$GITHUB_OUTPUT" """,
    ),
    "actions/download-artifact": (
        ["pattern", "path", "run-id", "github-token"],
        """[ "$IN_RUN_ID" = "$GITHUB_RUN_ID" ] || [ -n "$IN_GITHUB_TOKEN" ]
        shopt -s nullglob; set -- "$SERVICE/artifacts/$IN_RUN_ID"/$IN_PATTERN; mkdir -p "$IN_PATH"
        case $# in 0) ;; 1) cp -r "$1/." "$IN_PATH" ;; *) cp -r "$@" "$IN_PATH" ;; esac""",
    ),
    "actions/cache/restore": (
        ["path", "key", "restore-keys"],
        """if [ -d "$SERVICE/cache" ]; then mkdir -p "$IN_PATH"; cp -r "$SERVICE/cache/." "$IN_PATH"; fi""",
    ),
    "actions/cache/save": (["path", "key"], """mkdir -p "$SERVICE/cache"; cp -r "$IN_PATH/." "$SERVICE/cache" """),
}


def write_stand_in(folder, inputs, script):
    env = {f"IN_{name.upper().replace('-', '_')}": f"${{{{ inputs.{name} }}}}" for name in inputs}
    action = {
        "name": folder.name,
        "description": "A stand-in",
        "inputs": {name: {"description": name} for name in inputs},
        "outputs": {"artifact-url": {"description": "url", "value": "${{ steps.it.outputs.artifact-url }}"}},
        "runs": {
            "using": "composite",
            "steps": [{"id": "it", "shell": "bash", "run": script, "env": env | {"TOKEN": "${{ github.token }}"}}],
        },
    }
    folder.mkdir(parents=True)
    (folder / "action.yml").write_text(yaml.safe_dump(action))


@dataclass
class Run:
    id: int
    passed: bool
    log: str


@dataclass
class Runner:
    root: Path
    api_url: str
    path: str
    """Its PATH."""
    user: int | None = None
    token: str = TOKEN
    env: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)
    """The repository's, which a workflow reads from `vars`."""
    runs: int = 0

    def __post_init__(self):
        (self.root / "service").mkdir(parents=True)
        self.origin = Origin(self.root / "service" / "origin")
        for name, (inputs, script) in STAND_INS.items():
            write_stand_in(self.root / name, inputs, script)
        for name in ("action", "bot", "fixtures", "workflows"):
            shutil.copytree(ROOT / name, self.root / "ours" / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("action.yml", "Dockerfile", ".dockerignore", "pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, self.root / "ours")

    @property
    def kept(self):
        """What the Action keeps in the runner's tool cache."""
        return self.root / ".cache/act/tool_cache/codegen-diff"

    def keep_torch_in(self, folder):
        """Lets runners share the gigabytes that the Action installs."""
        folder.mkdir(exist_ok=True)
        self.kept.mkdir(parents=True)
        (self.kept / "torch").symlink_to(folder)
        subprocess.run(["chown", "-Rh", f"{self.user}:{self.user}", self.root / ".cache"], check=True)
        os.chown(folder, self.user, self.user)

    def report(self, run, pattern="codegen-diff-part-*"):
        (folder,) = (self.root / "service" / "artifacts" / str(run.id)).glob(pattern)
        return json.loads((folder / "report.json").read_text())

    def pull_request(self, workflow, *, number=7, branch="topic", fork=False, label=None, **options):
        """A run for `branch`, on a fresh trial merge."""
        merge = self.origin.trial_merge(branch, number)
        head = {"sha": self.origin.tip(branch), "ref": branch, "repo": FORK if fork else HOME_REPO}
        payload = {"action": "synchronize", "pull_request": {"number": number, "head": head, "base": {"ref": "main"}}}
        if label:
            payload |= {"action": "labeled", "label": {"name": label}}
        return self.run(workflow, "pull_request", payload, merge, ref=f"refs/pull/{number}/merge", **options)

    def run(self, workflow, event, payload, sha, *, ref="refs/heads/main", inputs=None, edit=lambda workflow: None):
        """`workflow` is a shipped one's name, or a path. `inputs` go to the Action, and `edit` may change the rest."""
        self.runs += 1
        text = (ROOT / "workflows" / workflow).read_text()
        parsed = yaml.safe_load(re.sub(r"^on:", '"on":', text, flags=re.MULTILINE))
        for job in parsed["jobs"].values():
            for step in job.get("steps", []):
                if "/codegen-diff@" in step.get("uses", ""):
                    step["with"] = step.get("with", {}) | (inputs or {})
        edit(parsed)
        work = self.root / f"run-{self.runs}"
        work.mkdir()
        (work / "workflow.yml").write_text(yaml.safe_dump(parsed, width=1000))
        (work / "event.json").write_text(json.dumps({"repository": HOME_REPO, **payload}))
        env = {
            "GITHUB_API_URL": self.api_url,
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": self.runs,
            "GITHUB_REF": ref,
            "SHA_REF": sha,
            "SERVICE": self.root / "service",
            **self.env,
        }
        command = [shutil.which("act"), event, "--workflows=workflow.yml", "--eventpath=event.json"]
        command += ["--action-offline-mode", "--no-cache-server", "--container-daemon-socket=-", "--no-skip-checkout"]
        command += [f"--secret=GITHUB_TOKEN={self.token}", "--concurrent-jobs=1"]
        command += [f"--env={name}={value}" for name, value in env.items()]
        command += [f"--var={name}={value}" for name, value in self.variables.items()]
        command += [f"--platform={label}=-self-hosted" for label in ("ubuntu-latest", "self-hosted")]
        for name, pin in set(
            re.findall(r"uses: ([\w-]+/[\w-]+)[\w/]*@(\w+)", text + (ROOT / "action.yml").read_text())
        ):
            folder = "ours" if name.endswith("/codegen-diff") else name
            command.append(f"--local-repository={name}@{pin}={self.root / folder}")
        return self._act(command, work)

    def _act(self, command, work):
        env = {"PATH": self.path, "HOME": str(self.root), "ACT_DISABLE_VERSION_CHECK": "1", "LANG": "C.UTF-8"}
        env |= {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "SSL_"))}
        become = {}
        if self.user is not None:
            # Only what the test wrote: who owns the runner's files is for the test to see.
            made = [path for path in self.root.iterdir() if path.name != ".cache"]
            subprocess.run(["chown", "-R", f"{self.user}:{self.user}", *made], check=True)
            os.chown(self.root, self.user, self.user)
            become = {"user": self.user, "group": self.user, "extra_groups": []}
        done = subprocess.run(
            command, cwd=work, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=1800, **become
        )
        log = done.stdout.decode(errors="replace")
        print(log)
        return Run(self.runs, done.returncode == 0, log)
