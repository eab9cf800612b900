"""Say in a report what was compared, and how to compare it again."""

from collections.abc import Mapping

from codegen_diff import backends, devices
from codegen_diff.cache.session import Session
from codegen_diff.pool.side import Side
from codegen_diff.report.schema import CaseResult, SideInfo
from codegen_diff.settings.options import Options
from codegen_diff.settings.registry import KEYS, as_text


def side(
    described: Side, ref: str, commit: str | None, session: Session, cases: list[CaseResult], verify: str
) -> SideInfo:
    target = session.target
    settings = {"cpu-isa": target.cpu_isa, "threads": str(target.threads), "verify": verify}
    if target.gpu != "none" and any(case.card or backends.needs_card(case.backend, case.device) for case in cases):
        real = [devices.vendor().gpu_name()] if target.gpu == "real" else []
        virtual = ", ".join(card.upper() for card in session.cards if card != "real")
        settings["gpu"] = " and ".join([*real, *[f"virtual {virtual}"] * bool(virtual)])
    if target.max_configs:
        settings["max-configs"] = str(target.max_configs)
    own = {"overlay": ", ".join(described.settings.overlay), "setup": described.settings.setup}
    own["options"] = ", ".join(_assigned(described.options))
    settings |= {name: value for name, value in own.items() if value}
    return SideInfo(ref=ref, commit=commit, versions=dict(described.interpreter.versions), settings=settings)


def command(base: str | None, head: str | None, options: Options) -> list[str]:
    selection = options.selection
    given = [(f"--{key}", name, options.overrides[name]) for name, key in KEYS.items() if name in options.overrides]
    flags = [
        ("-k", selection.keyword),
        *(("--backend", backend) for backend in selection.backends),
        *(("--device", device) for device in selection.devices),
        *((flag, as_text(name, value)) for flag, name, value in given if value is not True),
        *(("--base-option", option) for option in _assigned(options.base_options)),
        *(("--head-option", option) for option in _assigned(options.head_options)),
    ]
    if options.base_python != options.head_python:  # Then they are what is compared.
        flags += [("--base-python", options.base_python), ("--head-python", options.head_python)]
    flags = [(flag, value) for flag, value in flags if value or flag == "--pytest"]  # With none, it runs every test.
    words = [*filter(None, (base, head)), *(word or "" for pair in flags for word in pair)]
    switches = [flag for flag, _, value in given if value is True] + ["--time"] * options.time
    switches += ["--current-fixtures"] * options.current_fixtures
    return ["codegen-diff", "compare", *words, *switches]


def _assigned(options: Mapping[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in options.items()]
