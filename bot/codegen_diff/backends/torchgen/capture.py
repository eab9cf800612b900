import tempfile
from contextlib import nullcontext
from pathlib import Path

from codegen_diff.backends.torchgen import generator, hooks, split
from codegen_diff.harness.subject import Subject
from codegen_diff.records.captures import Capture


def capture(subject: Subject) -> Capture:
    main = generator.load("torchgen.gen", "it comes with torch")
    with subject.value() as value, tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        yaml = generator.path_of(value, scratch / "native_functions.yaml", f"What {subject.case.fixture} returns")
        flags = {"generate": ["headers", "sources"], **generator.flags_of(subject.fixture, scratch)}
        out = scratch / "out"
        flags |= {
            "source_path": _source_tree(scratch / "source", yaml, flags.get("source_path")),
            "install_dir": out,
            "aoti_install_dir": out / "aoti",
        }
        whole = yaml.samefile(generator.aten("native/native_functions.yaml"))
        with nullcontext() if whole else hooks.without_the_rest_of_aten():
            return Capture(split.sources(out, generator.run(main, flags), generator.is_selective(subject.fixture)))


def _source_tree(tree: Path, yaml: Path, given: Path | None) -> Path:
    """Lay out torchgen's input. Tags and templates come from the given folder, the YAML's own tree, or ATen."""
    own = given or (yaml.parents[1] if yaml.parent.name == "native" else None)
    (tree / "native").mkdir(parents=True)
    (tree / "native/native_functions.yaml").symlink_to(yaml)
    for part in ("native/tags.yaml", "templates"):
        (tree / part).symlink_to(own / part if own and (own / part).exists() else generator.aten(part))
    return tree
