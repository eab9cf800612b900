import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from codegen_diff.backends.torchgen import generator, split
from codegen_diff.devices import machine
from codegen_diff.harness.subject import Subject
from codegen_diff.records.captures import Capture, Verification

_GENERATOR = "executorch.codegen.gen"
# The wheel has no templates. These hold the generator's placeholders and no more than a compiler needs around them.
_TEMPLATES = Path(__file__).parent


def capture(subject: Subject) -> Capture:
    with tempfile.TemporaryDirectory() as scratch:
        return Capture(split.sources(*_generate(subject, Path(scratch)), generator.is_selective(subject.fixture)))


def build(subject: Subject) -> Verification:
    """Compile the unboxed kernels against the runtime's headers. There are no kernels to link them with."""
    with tempfile.TemporaryDirectory() as scratch:
        out, _ = _generate(subject, Path(scratch))
        units, header = sorted(out.glob("Register*Kernels_*.cpp")), out / "Functions.h"
        compiler, root = shutil.which(machine.cxx()), _include_root()
        # In ATen mode the code calls operators that only a build of ATen with the same YAML would have.
        if not (units and compiler and root and header.exists()) or "<ATen/Functions.h>" in header.read_text():
            return Verification("none")
        folders = [out, root, root / "executorch/runtime/core/portable_type/c10"]
        command = [compiler, "-std=c++17", "-fsyntax-only", "-DC10_USING_CUSTOM_GENERATED_MACROS"]
        done = subprocess.run([*command, *(f"-I{f}" for f in folders), *units], capture_output=True, text=True)
    if not done.returncode:
        return Verification("built")
    log = subject.places.scrub(done.stderr.replace(f"{out}/", ""))
    cause = next((line for line in log.splitlines() if "error" in line), "")
    return Verification("failed", f"The generated code does not compile: {cause}\n{log[:8000]}")


def _generate(subject: Subject, scratch: Path) -> tuple[Path, dict[str, str]]:
    """Return the folder of generated files, and the operator that each piece of them is for."""
    main = generator.load(_GENERATOR, "pip install --no-deps executorch")
    with subject.value() as value:
        yaml = generator.path_of(value, scratch / "functions.yaml", f"What {subject.case.fixture} returns")
        flags = generator.flags_of(subject.fixture, scratch)
        # Only `op:` needs ATen's schemas, which take seconds to read. In ATen mode the generator reads no other file.
        if not re.search(r"\bop[\"']? *:", yaml.read_text()):
            nothing = generator.path_of("[]", scratch / "none.yaml", "")
            flags.setdefault("aten_yaml_path", yaml if flags.get("use_aten_lib") else nothing)
        for name, part in (("aten_yaml_path", "native/native_functions.yaml"), ("tags_path", "native/tags.yaml")):
            flags[name] = flags.get(name) or generator.aten(part)
        flags.setdefault("source_path", _package() if (_package() / "templates").is_dir() else _TEMPLATES)
        out = scratch / "out"
        return out, generator.run(main, {**flags, "functions_yaml_path": yaml, "install_dir": out})


def _package() -> Path:
    return Path(str(sys.modules[_GENERATOR].__file__)).parent


def _include_root() -> Path | None:
    """Find the headers that belong with this generator: a wheel's, or those of a checkout named `executorch`."""
    top = _package().parent
    header = "executorch/runtime/kernel/operator_registry.h"
    return next((root for root in (top / "include", top.parent) if (root / header).exists()), None)
