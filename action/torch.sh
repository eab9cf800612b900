#!/usr/bin/env bash
# torch.sh VENV [VERSION]: install torch into a new VENV over the image's Python. VERSION is like 2.11.0 or 2.11.0+cu128.
# With no VERSION, an image that has torch keeps it, and any other gets the one that torch.txt pins.
set -euo pipefail
here=$(dirname "$0") venv=$1 version=${2:-}
if [ -z "$version" ]; then
    python3 -I -c 'import importlib.util as u; exit(not u.find_spec("torch"))' && exit
    version=$(sed -n 's/^torch==\([^ ]*\).*/\1/p' "$here/torch.txt")
fi
bash "$here/install.sh" true "$venv"

# uv unpacks as it downloads. With its cache on the same disk it makes hard links, so each file is stored once.
export UV_CACHE_DIR=$venv/cache UV_PYTHON=$venv/bin/python UV_NO_CONFIG=1 UV_SYSTEM_CERTS=1
if index=${PIP_INDEX_URL:-$("$venv/bin/pip" config get global.index-url 2>/dev/null)}; then
    export UV_DEFAULT_INDEX=${UV_DEFAULT_INDEX:-$index}
fi
# PyPI has one CUDA build of each version, and PyTorch's own index has the others.
if [[ $version == *+* ]]; then
    export UV_TORCH_BACKEND=${version#*+}
fi
# `compile` keeps each pin of its output file that this torch allows.
cat "$here/torch.txt" >"$venv/pins.txt"
printf '%s\n' "torch==$version" numpy pytest setuptools | /opt/uv/bin/uv pip compile - --quiet --output-file "$venv/pins.txt"
/opt/uv/bin/uv pip install --no-deps --requirement "$venv/pins.txt"
rm -rf "$UV_CACHE_DIR"
