# The Action's two images. `publish` is small and holds the token; `compare` has the compilers and runs the fixtures.
# Each step adds only what BASE lacks, so BASE can be a project's own image, or one that was built from this file.
ARG BASE=python:3.12-slim-bookworm

FROM ${BASE} AS common
USER root
RUN python3 -c 'import ensurepip' || { \
        apt-get update && \
        DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
            ca-certificates python3 python3-venv && \
        rm -rf /var/lib/apt/lists/*; }
RUN printf '#!/bin/sh\nexec /opt/codegen-diff/venv/bin/python -I /opt/codegen-diff/action/tool.py "$@"\n' \
        >/usr/local/bin/codegen-diff && \
    chmod 755 /usr/local/bin/codegen-diff && \
    rm -rf /opt/codegen-diff
ENTRYPOINT ["codegen-diff"]

FROM common AS publish
# codegen-diff has an environment of its own, so it never moves a project's packages.
COPY action/requirements.txt /opt/codegen-diff/
RUN python3 -m venv /opt/codegen-diff/venv && \
    /opt/codegen-diff/venv/bin/pip install --no-cache-dir --no-deps --requirement /opt/codegen-diff/requirements.txt
COPY action/tool.py /opt/codegen-diff/action/
COPY bot /opt/codegen-diff/bot
RUN python3 -m compileall -q /opt/codegen-diff/bot && chmod -R a+rX /opt/codegen-diff/action /opt/codegen-diff/bot

FROM common AS compare
RUN headers=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))') && \
    missing="$(command -v git >/dev/null || echo git) $(command -v g++ >/dev/null || echo g++)" && \
    missing="$missing $(test -e "$headers/Python.h" || echo python3-dev)" && \
    if [ -n "$(echo $missing)" ]; then \
        apt-get update && \
        DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $missing && \
        rm -rf /var/lib/apt/lists/*; \
    fi
# PyPI's wheel is the CUDA build, which virtual GPUs need, and it brings Triton.
ARG TORCH=torch==2.14.1
RUN python3 -c 'import importlib.util as u; exit(not u.find_spec("torch"))' || { \
        python3 -m venv --system-site-packages /opt/torch && \
        /opt/torch/bin/pip install --no-cache-dir "$TORCH" numpy pytest setuptools; }
ENV PATH=/opt/torch/bin:$PATH
# Last, so that a new release of codegen-diff reuses the layers above.
COPY --from=publish /opt/codegen-diff /opt/codegen-diff
