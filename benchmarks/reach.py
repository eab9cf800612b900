"""What it costs to record which changed lines are reached, and whether that alters any generated code.

    python benchmarks/reach.py [FIXTURE_FILE ...]

Each fixture file imports a module that both commits of a pair edit, so every case is captured on both sides. One pair
edits a comment, so nothing is watched. The other edits a line that nothing reaches, so head is watched to the end.
"""

import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
from projects import Project  # noqa: E402

EDITS = {"a comment": "# <<1|2>>\n", "an unreached line": "def unused():\n    return <<1|2>>\n"}
ROUNDS = 2


def main(names):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder, "project"), Path(folder, "cache"))
        for name in names:
            project.write({f"fixtures/{name}": (ROOT / "fixtures" / name).read_bytes() + b"\nimport edited\n"})
        seconds = {edit: [] for edit in EDITS}
        for edit in [*EDITS] * ROUNDS:
            project.commit_sides({"edited.py": EDITS[edit]})
            started = time.monotonic()
            run = project.run("compare", "HEAD~", "HEAD", "--no-cache", "--jobs", "1", "--device", "cpu")
            seconds[edit].append(time.monotonic() - started)
            print(f"{edit}: {seconds[edit][-1]:.1f} s, {run.report['verdict']} in {len(run.report['cases'])} cases")
        unwatched, watched = map(min, seconds.values())
        print(f"Watching takes {watched / unwatched:.2f} times as long.")


if __name__ == "__main__":
    main(sys.argv[1:] or ["norms.py", "training.py"])
