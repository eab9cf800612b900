"""Remember the result of a case whose sides gave one capture. Parsing those again would be most of a quiet run."""

import msgspec

from codegen_diff.cache.session import Session
from codegen_diff.cache.store import digest
from codegen_diff.compare.checks import Assertions
from codegen_diff.records.captures import Capture
from codegen_diff.report.schema import CaseResult


def key(capture: Capture, *sides: Assertions, saved: bool) -> str:
    """All that the result is computed from. `saved`: it names the files of its sources."""
    stated = [(side.case, side.stated(), sorted(side.devices)) for side in sides]
    return digest(msgspec.json.encode([capture, stated, saved]))


def recall(session: Session, key: str) -> CaseResult | None:
    stored = session.recall(key)
    return msgspec.json.decode(stored, type=CaseResult) if stored else None


def remember(session: Session, key: str, result: CaseResult) -> None:
    # An assertion can fail by running out of time, which may be the machine's fault.
    if result.status == "unchanged" and not any("fail" in (check.base, check.head) for check in result.checks):
        session.remember(key, msgspec.json.encode(result))
