"""Small builders of reports, for tests of whatever reads one."""

from msgspec.structs import replace

from codegen_diff import gate
from codegen_diff.report.schema import (
    CaseResult,
    Cause,
    ChangedBlock,
    Check,
    Cost,
    Facts,
    FailedImport,
    Finding,
    HeldMemory,
    Report,
    SectionPair,
    SideCost,
    SideFacts,
    SideInfo,
    SideResult,
    SourceLine,
    StepCost,
    StepPair,
    Tuning,
    Unreached,
)
from codegen_diff.words import durations, factor, sizes


def side(commit="a1b2c3d" + "0" * 33, **fields):
    defaults = {
        "ref": "main",
        "versions": {"python": "3.11.7", "torch": "2.14.1", "triton": "3.8.0"},
        "settings": {"cpu-isa": "avx2", "threads": "8", "gpu": "virtual H100"},
    }
    return SideInfo(commit=commit, **defaults | fields)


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


def step(name="triton_poi_fused_0", ns=1_000_000, **fields):
    return StepCost(name=name, estimated_ns=ns, **{"count": 1, "moved_bytes": 2_000_000, "flops": 0} | fields)


def costed(fixture="block", ms=(3.1, 3.1), mb=(200, 200), *, time=None, peak=None, cost=None, findings=(), **fields):
    """A changed case on an H100. `time` and `peak` are the effect and the reason of that total's finding."""
    ns, held = ([round(each * 1e6) for each in both] for both in (ms, mb))
    found = []
    for kind, said, name, both, written in (
        ("cost", time, "GPU time", ns, durations),
        ("peak-memory", peak, "peak memory", held, sizes),
    ):
        if said:
            effect, reason = said
            text = f"About {factor(both[1] / both[0])} the estimated {name} ({written(*both)}), because {reason}"
            why = reason[:1].upper() + reason[1:]
            found.append(finding(text, kind, effect, topic=f"{name}: {why}", reason=why, file="lib.py", line=41))
    base, head = (
        SideResult(metrics={"kernels": 1, "estimated_ns": took, "peak_bytes": most, "moved_bytes": 4000 * took})
        for took, most in zip(ns, held, strict=True)
    )
    before, after = (
        SideCost(memory=[most // 4, most // 2, most, 0], backward_from=2, at_peak=[HeldMemory(name="mm", bytes=most)])
        for most in held
    )
    steps = [StepPair(base=step(ns=ns[0]), head=step(ns=ns[1]), file="lib.py", line=41)]
    whole = Cost(card="H100", measured_speeds=True, ratio=ns[1] / ns[0], base=before, head=after, steps=steps)
    defaults = {"device": "cuda", "base": base, "head": head, "cost": replace(whole, **cost or {})}
    return case(fixture, "changed", findings=[*found, *findings], **defaults | fields)


def absurd(number):
    """A report with `number` wherever a cost has one."""
    metrics = dict.fromkeys(("estimated_ns", "peak_bytes", "moved_bytes", "flops"), number)
    odd = step(ns=number, count=number, moved_bytes=number, flops=number, measured_ns=number)
    measured = {"measured_ns": number, "measured_peak_bytes": number}
    held = SideCost(memory=[number, 5], backward_from=number, at_peak=[HeldMemory(name="", bytes=number)], **measured)
    steps = [StepPair(base=odd, head=step()), StepPair(base=None, head=odd), StepPair(base=None, head=None)]
    cost = {"ratio": float(max(min(number, 1e308), -1e308)), "base": held, "steps": steps, "more_steps": number}
    return report(
        costed("a", time=("worse", "x"), cost=cost | {"head": held}, head=SideResult(metrics=metrics)),
        costed("b", cost=cost | {"card": None, "head": SideCost()}, base=SideResult(metrics=metrics)),
        costed("c", peak=("better", "x"), cost=cost | {"ratio": None}, base=None, head=None),
    )


ABSURD = [0, -1, 10**23, 10**400, -(10**400)]


def facts(base, head, differs=None):
    """Each side is None, a value of `ran`, `flaky`, `text` or `eager`."""
    odd = {
        None: None,
        "flaky": SideFacts(ran="captured", stable=False),
        "text": SideFacts(ran="captured", parsed=False),
        "eager": SideFacts(ran="captured", compiled=False),
    }
    base, head = (odd.get(word, SideFacts(ran=word)) for word in (base, head))
    return Facts(base=base, head=head, differs=differs)


def report(*cases, fail_on=gate.DEFAULT, **fields):
    """A report of `cases` with the verdict that the gate gives them."""
    defaults = {
        "base": side(),
        "head": side("e4f5a6b" + "0" * 33, ref="topic"),
        "reproduce": ["codegen-diff", "compare", "a1b2c3d", "e4f5a6b"],
    }
    return gate.judge(Report(verdict="unchanged", cases=list(cases), **defaults | fields), fail_on)


def saturated(text):
    """A report that has something of everything to show, with `text` in every string that users control."""
    line = SourceLine(file=text, line=1, text=text, changed=True)
    pair, hunk = section([f"-{text}", f"+{text}!", f" {text}"], text, language=text, related=[text], edit=text)
    named = {"fixture": text, "backend": text, "file": text, "notes": [text], "weakened": [text]}
    tuning = Tuning(operator=text, shapes=text, added=[text], head_winner=text, head_timings={text: 1.0})
    outcomes = [("pass", "fail", "both"), ("fail", "fail", "both"), ("fail", "pass", "head"), ("pass", None, "base")]
    held = SideCost(memory=[1], at_peak=[HeldMemory(name=text, bytes=1, file=text)], unpriced=[text])
    steps = [StepPair(base=step(text), head=step(f"{text}!"), file=text)]
    cost = {"card": text, "measured_speeds": False, "head": held, "steps": steps}
    error = f'{text}\n  File "./lib.py", line 1, in f\n    {text}\nlogged {text}!'
    cases = [
        costed(time=("worse", text), findings=[finding(text, "peak-memory", file=text)], cost=cost),
        case(
            status="changed",
            changes=[(pair | {"lines": [line]}, "\n".join(hunk).split("\n"))],
            base=SideResult(metrics={text: 2}),
            head=SideResult(approximate=text, metrics={text: 1}, sources=[text]),
            stage="scheduler",
            stage_diff=f"@@ -1,1 +1,1 @@ {text}\n-{text}\n+{text}!",
            reached={text: [1]},
            cause=Cause(file=text, line=1),
            findings=[finding(text, text, file=text, line=1)],
            checks=[check(text, base, head, declared=who, file=text, detail=text) for base, head, who in outcomes],
            tunings=[tuning],
        ),
        case(status="changed", device="cuda", diff=f"-{text}\n+{text}!", sections=[]),
        *(case(status=status, error=error) for status in ("broken", "fixed", "still-broken", "skipped")),
        *(case(status=status) for status in ("added", "flaky", "unchanged")),
        case(status="removed", checks=[check(text, head=None, declared="base")]),
        case(status="skipped", error=text, facts=facts("captured", "skipped")),
    ]
    return report(
        *(replace(member, id=f"{text}{index}", **named) for index, member in enumerate(cases)),
        base=side(None, ref=text, versions={text: text}, settings={text: text, "gpu": text, "cpu-isa": text}),
        head=side(text),
        preamble=text,
        warnings=[text],
        unreached=[Unreached(file=text, line=1, name=text)],
        changed_lines=[ChangedBlock(file=text, name=text, lines=[1], reached=[], in_compiler=True)],
        failed_imports=[FailedImport(file=text, line=1, module=text)],
        uncompiled_tests=1,
        uncompiled_failures={text: 1},
        reproduce=[text],
    )


HOSTILE = [
    "```\n# heading\n~~~\n````",
    "`" * 300,
    "a | b \\| c \\\\| d\n| --- | --- |",
    "@octocat @org/team a@example.com #12 GH-3 owner/repo#4 deadbeefcafe",
    "https://example.com www.example.com mailto:a@b.c [x](https://example.com) ![x](y) <https://example.com> [^1]",
    ":smile: $x^2$ $`y`$ **bold** _it_ ~~no~~ &amp; &#64;octocat \\",
    "</details></script></title><img src=x onerror='document.title=1'><script>document.title=1</script><!--",
    "\x1b[2J\x1b]8;;x\x07\u202e\r::error::x\n::warning::y\n  ::add-mask::z ##[group] [bold red]x[/] \x00",
    "word " * 14 + "::error::wrapped " * 30,
    "{{ 7 * 7 }} {% raw %} \ud800 😀",
    " ",
    "",
]
"""Text that tries to be more than text."""
