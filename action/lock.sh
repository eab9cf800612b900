#!/bin/sh
# Pin again what the Action installs: codegen-diff's own dependencies, and the torch of requirements-dev.txt with all
# that it needs. Needs uv and Python 3.11+.
set -eu
cd "$(dirname "$0")/.."
pin() {
    echo "# $1 Written by action/lock.sh."
    uv pip compile - --quiet --universal --python-version 3.10 --no-header --no-annotate
}
python3 -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' |
    grep -Ev '^(torch|triton)\b' | pin "What the Action installs for codegen-diff itself." >action/requirements.txt
grep -E '^(torch|numpy|pytest)==' requirements-dev.txt | pin "The default torch, and all that comes with it." >action/torch.txt
