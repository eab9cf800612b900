#!/bin/sh
# Pin the Action's dependencies again: those of pyproject.toml, less the compilers. Needs uv and Python 3.11+.
set -eu
cd "$(dirname "$0")/.."
{
    echo "# What the Action installs for codegen-diff itself. Written by action/lock.sh."
    python3 -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' |
        grep -Ev '^(torch|triton)\b' |
        uv pip compile - --quiet --universal --python-version 3.10 --no-header --no-annotate
} >action/requirements.txt
