import pytest

from codegen_diff import settings
from codegen_diff.errors import UsageError
from codegen_diff.settings.registry import Settings

TEXT = '# réglages\nfixtures = ["my fixtures"]\n\tfail-on = ["worse", "broken"]\ntimeout = 5\n'


def load(folder, data, name="codegen-diff.toml"):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return settings.load(folder, "head")


def test_none_is_required(tmp_path):
    loaded = settings.load(tmp_path, "head")
    assert (loaded.fixtures, loaded.pythonpath, loaded.fail_on) == (("fixtures",), (".", "src"), ("broken", "checks"))


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (TEXT, "codegen-diff.toml"),
        (TEXT.encode("utf-8-sig"), "codegen-diff.toml"),
        (TEXT.encode("utf-16"), "codegen-diff.toml"),
        (TEXT.replace("\n", "\r\n"), "codegen-diff.toml"),
        (
            TEXT.replace('["my fixtures"]', '"./my fixtures/"').replace('["worse", "broken"]', '"worse, broken"'),
            "codegen-diff.toml",
        ),
        (TEXT.replace("worse", "Worse") + 'gpu = "AUTO"\nverify = " Changed"', "codegen-diff.toml"),
        (f"[tool.codegen-diff]\n{TEXT}", "codegen-diff.toml"),
        (f"[project]\nname = 'x'\n[tool.codegen-diff]\n{TEXT}", "pyproject.toml"),
    ],
)
def test_ways_to_save_the_same_settings(tmp_path, data, name):
    expected = Settings(fixtures=("my fixtures",), fail_on=("broken", "worse"), timeout=5)
    assert load(tmp_path, data, name) == expected


def test_another_tools_broken_pyproject_is_not_our_concern(tmp_path):
    assert load(tmp_path, b"[broken \xe9", "pyproject.toml") == Settings()


@pytest.mark.parametrize(
    ("name", "header", "fix"),
    [
        ("pyproject.toml", "[codegen-diff]", "Did you mean [tool.codegen-diff]?"),
        ("pyproject.toml", "[tools.codegen-diff]", "Did you mean [tool.codegen-diff]?"),
        ("pyproject.toml", "[tool.CodegenDiff]", "Did you mean [tool.codegen-diff]?"),
        (".codegen-diff.toml", "", "Put the settings in codegen-diff.toml."),
        ("codegen_diff.toml", "", "Put the settings in codegen-diff.toml."),
    ],
)
def test_settings_that_would_not_be_read_are_refused_except_on_base(tmp_path, name, header, fix):
    with pytest.raises(UsageError) as raised:
        load(tmp_path, f"{header}\n{TEXT}", name)
    assert raised.value.fix == fix
    assert settings.load(tmp_path, "base") == Settings()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("fail_on = 'worse'", "Did you mean 'fail-on'?"),
        ("fail-on = 'wrose'", "Did you mean 'worse'?"),
        ("fail-on = ['never', 'broken']", "'never' beside other conditions"),
        ("timeout = 'long'", "Expected `float`, got `str` - at `timeout`"),
        ("threads = 0", "at `threads`"),
        ("gpu = 'h1000'", "Did you mean 'h100'?"),
        ("pythonpath = ['../lib']", "leads out of the repository"),
        ("overlay = 'torch/_inductor'", "as in torch._inductor"),
        ("timeout = ", "not valid TOML"),
        ("[tool.codegen_diff]", "Did you mean [tool.codegen-diff]?"),
    ],
)
def test_wrong_settings(tmp_path, text, expected):
    with pytest.raises(UsageError) as raised:
        load(tmp_path, text)
    assert expected in str(raised.value)
    assert "codegen-diff.toml on head" in raised.value.cause
