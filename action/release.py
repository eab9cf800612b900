"""`release.py ROLE=IMAGE@DIGEST...`: make the Action in this checkout pull those images."""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE), str(HERE.parent / "bot")]

if __name__ == "__main__":
    from launcher.images import pin

    pin(dict(argument.split("=", 1) for argument in sys.argv[1:]))
