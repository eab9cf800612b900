"""Time base against head."""

from codegen_diff.capture.session import Session
from codegen_diff.pipeline.plan import Planned
from codegen_diff.report.schema import CaseResult


def timed(session: Session, pair: Planned, result: CaseResult, whole: bool) -> CaseResult:
    return result
