"""Small builders of reports, for tests of whatever reads one."""

from codegen_diff.report import gate
from codegen_diff.report.schema import CaseResult, Check, Finding, Report, SectionPair, Side, SideResult


def side(commit="a1b2c3d" + "0" * 33, **fields):
    defaults = {
        "ref": "main",
        "versions": {"python": "3.11.7", "torch": "2.14.1", "triton": "3.8.0"},
        "settings": {"cpu-isa": "avx2", "threads": "8", "gpu": "virtual H100"},
    }
    return Side(commit=commit, **defaults | fields)


def finding(text="1 kernel became 2", kind="fusion", effect="worse", **fields):
    return Finding(kind=kind, effect=effect, text=text, **fields)


def check(text="kernels <= 1", base="pass", head="pass", **fields):
    return Check(text=text, base=base, head=head, **{"file": "fixtures/norms.py", "line": 6} | fields)


def section(lines=("-a = b + c", "+a = b * c"), title="kernel cpp_fused_0", **fields):
    """A changed section for `case(changes=...)`: its pair's fields and its hunk. With no lines it is unchanged."""
    old, new = (sum(not line.startswith(sign) for line in lines) for sign in "+-")
    hunk = [f"@@ -1,{old} +1,{new} @@ {title}", *lines] if lines else []
    return {"kind": "kernel", "language": "cpp", "base": title, "head": title} | fields, hunk


def case(fixture="rms_norm", status="unchanged", *, params="", device="cpu", changes=None, error=None, **fields):
    """A case whose sides fit `status`. A changed one has a one-line diff unless `changes` lists its sections."""
    if changes is None:
        changes = [section()] if status == "changed" else []
    lines, pairs = [], []
    for pair, hunk in changes:
        pairs.append(SectionPair(diff_start=len(lines), diff_end=len(lines) + len(hunk), **pair))
        lines += hunk
    fine = SideResult(metrics={"graphs": 1, "kernels": 1})
    failed = SideResult(error=error or "RuntimeError: no kernel")
    skipped = SideResult(skipped=error or "needs a GPU")
    base, head = {
        "added": (None, fine),
        "removed": (fine, None),
        "broken": (fine, failed),
        "fixed": (failed, fine),
        "still-broken": (failed, failed),
        "skipped": (skipped, skipped),
    }.get(status, (fine, fine))
    defaults = {
        "id": f"norms::{fixture}{f'[{params}]' if params else ''}@inductor:{device}",
        "backend": "inductor",
        "base": base,
        "head": head,
        "file": "fixtures/norms.py",
        "line": 5,
        "diff": "\n".join(lines),
        "sections": pairs,
    }
    return CaseResult(fixture=fixture, device=device, status=status, **defaults | fields)


def report(*cases, fail_on=gate.DEFAULT, **fields):
    """A report of `cases` with the verdict that the gate gives them."""
    defaults = {
        "base": side(),
        "head": side("e4f5a6b" + "0" * 33, ref="topic"),
        "reproduce": ["codegen-diff", "compare", "a1b2c3d", "e4f5a6b"],
    }
    return gate.judge(Report(verdict="unchanged", cases=list(cases), **defaults | fields), fail_on)
