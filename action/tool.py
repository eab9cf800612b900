"""The `codegen-diff` command, from the sources beside this file. Its dependencies are in requirements.txt."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bot"))

if __name__ == "__main__":
    from codegen_diff.cli import main

    main()
