#!/bin/sh
# Fetch into .tools/ what the tests of the publisher and the workflows need. Does nothing the second time.
#
#   setup.sh        GitHub's OpenAPI description; needs npm
#   setup.sh lint   also actionlint, shellcheck and zizmor; needs micromamba
#   setup.sh slow   also act and gitea
#
# Programs land in .tools/github/bin, which belongs on PATH. One that is already on PATH is left out.
set -eu
cd "$(dirname "$0")/../.."
mkdir -p .tools

if [ ! -s .tools/api.github.com.json ]; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    (cd "$scratch" && npm pack --silent @octokit/openapi@24.0.0 >/dev/null)
    tar -xzf "$scratch"/*.tgz -C "$scratch" package/generated/api.github.com.json
    mv "$scratch/package/generated/api.github.com.json" .tools/
fi

case "${1:-}" in
    "") programs="" ;;
    lint) programs="actionlint shellcheck zizmor" ;;
    slow) programs="actionlint shellcheck zizmor act gitea" ;;
    *) echo "usage: setup.sh [lint|slow]" >&2; exit 2 ;;
esac
PATH="$PATH:$PWD/.tools/github/bin"
set --
for program in $programs; do
    command -v "$program" >/dev/null || set -- "$@" "$program"
done
if [ $# -gt 0 ]; then
    if [ -d .tools/github/conda-meta ]; then verb=install; else verb=create; fi
    micromamba "$verb" --quiet --yes --prefix "$PWD/.tools/github" --channel conda-forge "$@"
fi
