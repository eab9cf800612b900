#!/usr/bin/env bash
# install.sh COMMAND [VENV]: run the Action's `install` input, in a new VENV if one is named.
# An image is read-only, so the environment lies over its Python: it sees torch there, and can shadow it.
set -eo pipefail
if [ -n "$2" ]; then
    below=$(python3 -I -c 'import site; print("import site;", *(f"site.addsitedir({d!r});" for d in site.getsitepackages()))')
    python3 -I -m venv "$2"
    echo "$below" >"$("$2/bin/python" -I -c 'import site; print(site.getsitepackages()[0])')/~image.pth"
    hash -r
fi
exec bash -eo pipefail -c "$1"
