"""A keyword that a backend would ignore is an error, or the fixture would seem to test what it does not."""

from codegen_diff.decorator import FixtureError
from codegen_diff.worker.subject import Subject


def refuse(subject: Subject, *keywords: str) -> None:
    """Unless the fixture has other backends, which the keyword may be meant for."""
    for keyword in keywords:
        if getattr(subject.fixture, keyword) and len(subject.fixture.backends) == 1:
            raise FixtureError(f"The {subject.case.backend} backend does not take `{keyword}`. Remove it.")
