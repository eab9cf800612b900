"""torch for the container. It is installed beside the image, where it takes the least time and disk."""

from collections.abc import Mapping

from launcher import images
from launcher.cache import is_idle
from launcher.folders import locked, remove
from launcher.job import ACTION, ActionJob, fingerprint
from launcher.place import SCRIPTS, Container, Launch, Mount
from launcher.process import group

_RECIPE = ("torch.sh", "torch.txt", "install.sh")


def provide(job: ActionJob, container: Container, env: Mapping[str, str]) -> Mount:
    """Returns a read-only folder with the environment that `torch` asks for. It is empty if the image's torch serves.

    Pull requests share the folder, so the container that fills it gets no file of the project.
    """
    indexes = {name: value for name, value in env.items() if name.startswith(("PIP_", "UV_", "SSL_"))}
    recipe = [(ACTION / "action" / name).read_text() for name in _RECIPE]
    # A new release of codegen-diff has another image, but the default one's Python is the Dockerfile's.
    python = (ACTION / "Dockerfile").read_text(), images.identify(job, container.engine, job.input("image"))
    home = job.kept / "torch" / fingerprint(*recipe, *python, job.input("torch"), repr(sorted(indexes.items())))
    with locked(home):
        if not (home / "complete").exists():
            for other in filter(is_idle, list(home.parent.glob("*/"))):
                remove(other)
            remove(home)
            venv, scratch = Mount("torch", home / "venv"), Mount("tmp", home / "tmp")
            for mount in (venv, scratch):
                mount.path.mkdir(parents=True)
            command = ["bash", f"{container.path(SCRIPTS)}/torch.sh", container.path(venv), job.input("torch")]
            with group("Installing torch"):
                done = container.run(command, Launch([scratch, venv, SCRIPTS], indexes))
            remove(home if done.status else scratch.path)
            done.require("Installing torch", "Check `torch`, and that the runner's disk has 6 GB free.")
            (home / "complete").touch()
        home.touch()
    return Mount("torch", home / "venv", writable=False)
