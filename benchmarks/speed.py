"""codegen-diff beside the by-hand script, on the built-in Inductor cases.

    python benchmarks/speed.py [targets] [compiler] [scale] [cores] [cuda] [cards] [production]

By hand, both sides run at once and share one Inductor cache, which is cold or warm as ours is. Each contender has a
TMPDIR of its own, since precompiled headers live there. Ours runs with its default settings, verification included.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from codegen_diff.settings.registry import Settings
from codegen_diff.sides import interpreter, overlay

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
from projects import Project  # noqa: E402

TOPICS = "attention convolution indexing losses matmul norms pointwise programs quantisation reductions shapes"
FILES = [f"{topic}.py" for topic in (*TOPICS.split(), "training", "transformer")]
# Each changes the code of the one case `residual_layer_norm`.
ONE_CASE = [("fixtures/norms.py", "norm(x + y)", edit) for edit in ("norm(x - y)", "norm(x * y)")]
COMPILER = ("torch/_inductor/codegen/cpp.py", 'f"{x}.erf()"', 'f"{x}.neg().erf().neg()"')
TRITON_COMPILER = ("torch/_inductor/codegen/triton.py", 'f"libdevice.erf({x})"', 'f"-libdevice.erf(-{x})"')
DOCS = ("README.md", "Before", "After")
SMALL = ["-k", "not production/"]


class Race:
    def __init__(self, folder, device="cpu", copies=1, with_compiler=False):
        self.folder, self.device, self.with_compiler = folder, device, with_compiler
        self.project = Project(folder / "project", folder / "cache")
        for copy in range(copies):
            self.project.write(
                {
                    f"fixtures/{f'copy{copy}_' if copy else ''}{name}": (ROOT / "fixtures" / name).read_bytes()
                    for name in FILES
                }
            )
        if with_compiler:
            inductor = Path(find_spec("torch").origin).with_name("_inductor")
            shutil.copytree(
                inductor, self.project.root / "torch/_inductor", ignore=shutil.ignore_patterns("__pycache__")
            )
            self.project.write({"codegen-diff.toml": 'overlay = ["torch._inductor"]'})
        self.base = self.project.commit({"README.md": "Before"})

    def commit(self, *edits):
        """Commit a child of base. An edit is a path, a text in that file, and its replacement."""
        self.project.git("checkout", "-q", "--detach", self.base)
        for path, before, after in edits:
            text = (self.project.root / path).read_text()
            assert before in text, before
            self.project.write({path: text.replace(before, after).encode()})
        return self.project.commit()

    def env(self, contender):
        (self.folder / contender).mkdir(exist_ok=True)
        kept = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        return {**kept, "TMPDIR": str(self.folder / contender), "TRITON_HOME": str(self.folder / contender)}

    def ours(self, head, *flags):
        """Seconds, the report's cases, and the controller's peak memory in MB."""
        words, out = self.project.command("compare", self.base, head, "--device", self.device, *flags)
        words.remove("-I")
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(words, cwd=self.project.root, env=self.env("ours"), stdout=subprocess.DEVNULL)
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()
            peak = int(status[0]) // 1024 if status else peak
            time.sleep(0.01 if time.perf_counter() - start < 2 else 0.05)
        seconds = time.perf_counter() - start
        cases = json.loads((out / "report.json").read_text())["cases"]
        assert {case["status"] for case in cases if case["backend"] != "nvfuser"} <= {"changed", "unchanged"}, out
        return seconds, cases, peak

    def by_hand(self, commits, *arguments):
        commands = []
        for number, commit in enumerate(commits):
            side, env = self.folder / f"side{number}", self.env("hand")
            self.project.git(
                *(("-C", side, "checkout") if side.exists() else ("worktree", "add", "--detach", side)), "-q", commit
            )
            if self.with_compiler:
                found = interpreter.inspect(sys.executable, env, side)
                links = overlay.build(side, "side", Settings(overlay=("torch._inductor",)), found, self.folder / "hand")
                env["PYTHONPATH"] = os.pathsep.join([str(links.folder), str(ROOT / "bot")])
            script = [sys.executable, ROOT / "benchmarks/by_hand.py", side / "fixtures", self.folder / f"code{number}"]
            commands.append(([*script, self.device, *arguments], env))
        start = time.perf_counter()
        with (self.folder / "by-hand.log").open("w") as log:
            processes = [subprocess.Popen(words, env=env, cwd=self.folder, stderr=log) for words, env in commands]
            assert not any([process.wait() for process in processes]), Path(log.name).read_text()[-3000:]  # noqa: C419
        return time.perf_counter() - start

    def race(self, scenario, head, expected):
        seconds, cases, _ = self.ours(head)
        changed = sum(case["status"] == "changed" for case in cases)
        assert changed in expected, changed
        by_hand = self.by_hand([self.base, head])
        print(
            f"{scenario}: {changed} of {len(cases)} changed; "
            f"ours {seconds:.2f} s, by hand {by_hand:.1f} s, {by_hand / seconds:.1f}×"
        )
        return seconds


def targets(folder, device="cpu"):
    race = Race(folder, device)
    race.race("Cold, one case", race.commit(ONE_CASE[0]), [1])
    head = race.commit(ONE_CASE[1])
    seconds = race.race("Warm, one case", head, [1])
    floor = race.by_hand([head], "--floor", "residual_layer_norm")
    print(f"  The floor for that case: {floor:.2f} s; ours takes {seconds / floor:.1f} times that")
    race.race("Warm, only docs", race.commit(DOCS), [0])


def compiler(folder):
    race = Race(folder, with_compiler=True)
    race.race("Cold, the compiler", race.commit(COMPILER), range(1, 10))


def scale(folder):
    for copies in (1, 10):
        race = Race(folder / str(copies), copies=copies)
        seconds, cases, peak = race.ours(race.commit(ONE_CASE[0]), "--verify", "none")
        print(
            f"{len(cases)} cases, cold, not verified: {seconds:.1f} s, "
            f"{seconds / len(cases):.3f} s a case; controller {peak} MB"
        )


def cores(folder):
    available = sorted(os.sched_getaffinity(0))
    for count in (count for count in (16, 8, 4, 2) if count <= len(available)):
        os.sched_setaffinity(0, available[:count])
        race = Race(folder / str(count))
        seconds, cases, _ = race.ours(race.commit(DOCS))
        print(f"{len(cases)} cases, cold, on {count} cores: {seconds:.1f} s")
    os.sched_setaffinity(0, available)


def cuda(folder):
    targets(folder, "cuda")


def cards(folder):
    """Compare the built-in suite's small cases cold, with one card and with two."""
    project = Project(folder / "project", None)
    project.commit({"README.md": "Before", "codegen-diff.toml": "builtin = true"})
    project.commit({"README.md": "After"})
    for part in ([], ["--device", "cuda"], ["--backend", "triton"]):
        seconds = []
        for gpu in ("h100", "h100,rtx4090"):
            project.cache, start = Path(tempfile.mkdtemp(dir=folder)), time.perf_counter()
            run = project.run("compare", "HEAD~", "HEAD", "--gpu", gpu, *SMALL, *part)
            seconds.append(time.perf_counter() - start)
            print(
                f"{' '.join(part) or 'All'} on {gpu}: {dict(Counter(case['status'] for case in run.report['cases']))}"
            )
        print(f"  {seconds[0]:.1f} s and {seconds[1]:.1f} s: the second card adds {seconds[1] / seconds[0] - 1:.0%}")


def production(folder):
    """Compare a change to the compiler cold over the built-in CUDA cases, without and with the large ones."""
    times = []
    for name, selection in {"small": SMALL, "all": []}.items():
        race = Race(folder / name, "cuda", copies=0, with_compiler=True)
        head, before = race.commit(TRITON_COMPILER), _cpu_seconds()
        seconds, cases, peak = race.ours(head, "--builtin", "--gpu", "h100", *selection)
        times.append((seconds, _cpu_seconds() - before))
        changed = sum(case["status"] == "changed" for case in cases)
        assert changed
        print(f"{changed} of {len(cases)} changed: {seconds:.0f} s, {times[-1][1]:.0f} s of CPU; controller {peak} MB")
    wall, cpu = (whole / small for small, whole in zip(*times, strict=True))
    print(f"The whole suite takes {wall:.2f} times as long, and {cpu:.2f} times the CPU")


def _cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


if __name__ == "__main__":
    benchmarks = {run.__name__: run for run in (targets, compiler, scale, cores, cuda, cards, production)}
    for benchmark in sys.argv[1:] or ["targets", "compiler", "scale"]:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[benchmark](Path(scratch))
