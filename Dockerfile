# The Action's images. `publish` is small and holds the token. `compare` has git and g++, and runs the fixtures.
# The Action mounts torch into `compare`, since an engine may keep three copies of a layer and torch is 5 GB.
# `full`, the default, has torch built in: for use by hand, as a job's container, or as the `image` input.
# Each step adds only what BASE lacks, so BASE can be a project's own image, or one that was built from this file.
ARG BASE=python:3.12.12-slim-bookworm

FROM ${BASE} AS common
USER root
RUN python3 -c 'import ensurepip' || { \
        apt-get update && \
        DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
            ca-certificates python3 python3-venv && \
        rm -rf /var/lib/apt/lists/*; }
RUN rm -rf /opt/codegen-diff && \
    printf '#!/bin/sh\nexec /opt/codegen-diff/venv/bin/python -I -m codegen_diff "$@"\n' >/usr/local/bin/codegen-diff && \
    chmod 755 /usr/local/bin/codegen-diff
ENTRYPOINT ["codegen-diff"]

FROM common AS dependencies
# codegen-diff has an environment of its own, so it never moves a project's packages.
COPY action/requirements.txt /opt/codegen-diff/
RUN python3 -m venv /opt/codegen-diff/venv && \
    /opt/codegen-diff/venv/bin/pip install --no-cache-dir --no-deps --requirement /opt/codegen-diff/requirements.txt

FROM dependencies AS publish
# The same wheel that a user installs, with the built-in suite in it.
COPY . /opt/codegen-diff/source
RUN /opt/codegen-diff/venv/bin/pip install --no-cache-dir --no-deps /opt/codegen-diff/source && \
    rm -rf /opt/codegen-diff/source

FROM common AS toolchain
RUN headers=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))') && \
    missing="$(command -v git >/dev/null || echo git) $(command -v g++ >/dev/null || echo g++)" && \
    missing="$missing $(test -e "$headers/Python.h" || echo python3-dev)" && \
    if [ -n "$(echo $missing)" ]; then \
        apt-get update && \
        DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $missing && \
        rm -rf /var/lib/apt/lists/*; \
    fi
RUN python3 -m venv --clear /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv==0.13.15

FROM toolchain AS compare
COPY --from=publish /opt/codegen-diff /opt/codegen-diff

FROM toolchain AS full
ARG TORCH=
COPY action/torch.sh action/torch.txt action/install.sh /opt/uv/
RUN bash /opt/uv/torch.sh /opt/torch "${TORCH#torch==}"
ENV PATH=/opt/torch/bin:$PATH
# Last, so that a new release of codegen-diff reuses the layers above.
COPY --from=publish /opt/codegen-diff /opt/codegen-diff
