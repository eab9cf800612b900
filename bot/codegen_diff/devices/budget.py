"""Bound the work of emulating a card. Work is counted from shapes and never timed, so every run stops at one point."""

from dataclasses import dataclass

TOO_LARGE = "it is too large to run without a GPU"


class CannotEmulateError(Exception):
    """The card's results cannot be computed here. The message is the reason, as a clause that starts with "it"."""


@dataclass
class WorkBudget:
    """A unit of work takes about a nanosecond on one core."""

    left: int

    def spend(self, units: int) -> None:
        self.require(units)
        self.left -= units

    def require(self, units: int) -> None:
        if units > self.left:
            raise CannotEmulateError(TOO_LARGE)
