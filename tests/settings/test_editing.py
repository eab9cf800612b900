import pytest

from codegen_diff import settings
from codegen_diff.errors import UsageError
from codegen_diff.settings.editing import add_expectations

CASE = "builtin.a::b[c=1]@inductor:cpu"
ADDED = {"kernels <= 1": "kernels <= 2", 'CHECK-COUNT-2: "\\': 'CHECK-COUNT-1: "\\'}


@pytest.mark.parametrize(
    ("file", "data"),
    [
        ("README.md", b""),
        ("pyproject.toml", b"[tool.ruff]\nfix = true\n"),
        ("codegen-diff.toml", b"\xef\xbb\xbfthreads = 2 # Kept.\r\n[tolerance]\r\ntime = 0.5"),
        ("codegen-diff.toml", "[tool.codegen-diff]\nthreads = 2 # Kept.\n".encode("utf-16")),
        ("codegen-diff.toml", b"expectations = {} # Kept.\nthreads = 2\n"),
        (
            "pyproject.toml",
            b"[tool.codegen-diff]\nthreads = 2 # Kept.\n[project]\nname = 'a'\n[tool.ruff]\nfix = true\n",
        ),
        ("pyproject.toml", b"[tool]\ncodegen-diff = { threads = 2 } # Kept.\n"),
    ],
)
def test_expectations_are_added_and_all_else_is_kept(tmp_path, file, data):
    (tmp_path / file).write_bytes(data)
    before = settings.load(tmp_path, "head")

    add_expectations(tmp_path, {CASE: {"kernels <= 1": "kernels <= 9"}})
    add_expectations(tmp_path, {CASE: ADDED, "builtin.a::other": ADDED})

    after = settings.load(tmp_path, "head")
    assert after.expectations == {CASE: ADDED, "builtin.a::other": ADDED}
    assert (after.threads, after.tolerance) == (before.threads, before.tolerance)
    written = (tmp_path / file).read_bytes()
    assert b"# Kept." in written if before.threads == 2 else written == data
    assert written.count(b"\r\n") == (written.count(b"\n") if b"\r\n" in data else 0)


def test_a_layout_that_cannot_take_them_is_left_as_it_is(tmp_path):
    (file := tmp_path / "pyproject.toml").write_text(text := "[tool]\ncodegen-diff.threads = 2\n")
    with pytest.raises(UsageError, match=r"under a \[tool.codegen-diff\] header"):
        add_expectations(tmp_path, {CASE: ADDED})
    assert file.read_text() == text
