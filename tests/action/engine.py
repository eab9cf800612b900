"""A private container engine that needs no registry.

It is a Podman service that runs as root and takes orders from any user, which is how Docker is set up on a runner.
Its storage outlives the tests, because the image takes minutes to build.
"""

import os
import re
import shutil
import ssl
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

HOME = Path(tempfile.gettempdir()) / "codegen-diff-engine"
USER = 65534
"""The runner's."""
BASE = re.search(r"^ARG BASE=(.+)$", (Path(__file__).parents[2] / "Dockerfile").read_text(), re.MULTILINE)[1]
PODMAN = ["podman", f"--root={HOME}/storage", f"--runroot={HOME}/run", f"--tmpdir={HOME}/tmp", "--runtime=runc"]
CONFIG = """
[containers]
netns = "host"
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
"""
# The default network would add firewall rules to this machine, and could not reach the fake GitHub.
CLIENT = """#!/bin/sh
verb=$1
shift
case $verb in run | build) set -- --network=host "$@" ;; esac
DOCKER_BUILDKIT=0 exec {client} "$verb" "$@"
"""


def stand_in_for_base():
    """Import a bare Debian under the name of the Dockerfile's base image. It trusts what this machine trusts."""
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        root = Path(scratch) / "root"
        debootstrap = ["debootstrap", "--variant=minbase", "bookworm", root]
        subprocess.run(debootstrap, check=True, capture_output=True)
        shutil.rmtree(root / "var/cache/apt/archives")
        shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/trusted.pem")
        (root / "etc/pip.conf").write_text("[global]\ncert = /etc/trusted.pem\n")
        subprocess.run(["tar", "-cf", f"{scratch}/root.tar", "-C", root, "."], check=True)
        variables = [
            "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "SSL_CERT_FILE=/etc/trusted.pem",
        ]
        changes, name = [f"--change=ENV {variable}" for variable in variables], f"docker.io/library/{BASE}"
        subprocess.run([*PODMAN, "import", "--quiet", *changes, f"{scratch}/root.tar", name], check=True)


def empty():
    """Removes every image but the base, as on a hosted runner that has just started."""

    def images(*which):
        return set(subprocess.check_output([*PODMAN, "images", "--quiet", *which], text=True).split())

    while others := images() - images(BASE):  # one that goes may uncover the image that it was built on
        subprocess.run([*PODMAN, "rmi", "--force", others.pop()], check=True, capture_output=True)


@contextmanager
def serve(folder, user):
    """Yields a folder for PATH, whose `docker` and `podman` let `user` drive the engine."""
    HOME.mkdir(exist_ok=True)
    if subprocess.run([*PODMAN, "image", "exists", BASE]).returncode:
        stand_in_for_base()
    config, socket, programs = folder / "containers.conf", folder / "engine.sock", folder / "bin"
    config.write_text(CONFIG)
    (folder / "registries.conf").write_text('[[registry]]\nlocation = "localhost"\ninsecure = true\n')
    programs.mkdir()
    for name, flag in (("docker", "--host"), ("podman", "--url")):
        if program := shutil.which(name):
            (programs / name).write_text(CLIENT.format(client=f"{program} {flag} unix://{socket}"))
            (programs / name).chmod(0o755)
    env = {**os.environ, "CONTAINERS_CONF": str(config), "BUILDAH_ISOLATION": "chroot"}
    env["CONTAINERS_REGISTRIES_CONF"] = str(folder / "registries.conf")
    command = [*PODMAN, "system", "service", "--time=0", f"unix://{socket}"]
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as service:
        try:
            while not socket.exists():
                assert service.poll() is None, "the Podman service did not start"
                time.sleep(0.1)
            os.chown(socket, user, user)
            yield programs
        finally:
            service.terminate()
