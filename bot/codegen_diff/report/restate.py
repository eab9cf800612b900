"""A report under the names of other commits."""

from msgspec.structs import replace

from codegen_diff.report.schema import Report


def restated(report: Report, base: str, head: str) -> Report:
    """Return `report` as a comparison of the commits `base` and `head`. The caller knows that it holds for them."""
    program, command, _, _, *flags = report.reproduce
    return replace(
        report,
        base=replace(report.base, ref=base, commit=base),
        head=replace(report.head, ref=head, commit=head),
        reproduce=[program, command, base, head, *flags],
    )
