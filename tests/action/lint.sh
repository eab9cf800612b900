#!/bin/sh
# Lint the Action, its scripts and every workflow. `tests/github/setup.sh lint` installs the linters.
set -eu
cd "$(dirname "$0")/../.."
PATH="$PATH:$PWD/.tools/github/bin"
actionlint workflows/*.yml .github/workflows/*.yml
zizmor --offline --quiet --strict-collection action.yml workflows/*.yml .github/workflows/*.yml
shellcheck action/*.sh tests/action/*.sh tests/github/*.sh
