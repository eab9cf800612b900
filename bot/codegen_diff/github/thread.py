"""Our one comment on a pull request, and the acceptance that it keeps track of."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from codegen_diff.gate import is_acceptable
from codegen_diff.github.acceptance import Shown, digest
from codegen_diff.github.client import Client, Comment, Pull
from codegen_diff.render.summary import LABEL
from codegen_diff.report.schema import Report


@dataclass(frozen=True)
class Standing:
    """How a result stands with a pull request."""

    shown: Shown | None = None
    """What the comment must now record."""
    is_new: bool = False
    """The comment did not show this diff when publishing began, so nobody can have accepted it."""
    accepted_by: str | None = None
    refusal: str | None = None
    """Why the label, although it is there, accepts nothing."""


@dataclass(frozen=True)
class Thread:
    client: Client
    pull: Pull
    name: str
    author: str
    """The token's login. Anyone can copy the marker, so it counts only in this author's comments."""

    def standing(self, report: Report | None, earlier: Standing) -> Standing:
        """Work out whether `report` is accepted. `earlier` is what this publication found in its previous round."""
        before = self._shown()
        if report is None:
            return Standing(before)  # A crash in between does not undo an acceptance.
        labelling = self.client.labelling(self.pull.number, LABEL) if self.pull.has_label(LABEL) else None
        last, now = (labelling and labelling.id) or 0, digest(report)
        shown = before if before and before.digest == now and not earlier.is_new else Shown(now, last)
        standing = Standing(shown, is_new=shown is not before)
        if not labelling or not is_acceptable(report):
            return standing
        if last <= shown.after:
            return replace(standing, refusal="it was added before this diff was posted")
        if not labelling.actor or not self.client.can_write(labelling.actor.login):
            return replace(standing, refusal="whoever added it has no write access")
        return replace(standing, accepted_by=labelling.actor.login)

    def write(self, text: str, shown: Shown | None, *, create: bool) -> None:
        """Leave one comment that says `text`; or none, if there was none and `create` is false."""
        record = f" diff={shown.digest} after={shown.after}" if shown else ""
        body = f"<!-- {self.name}:{record} -->\n{text}"
        ours = self._earlier
        if not ours and create:
            made = self.client.add_comment(self.pull.number, body)
            # Another run may have made one meanwhile. Both then keep the older.
            ours = self._comments(made.user.login if made.user else self.author)
        if ours and ours[0].body != body:
            self.client.edit_comment(ours[0].id, body)
        for extra in ours[1:]:
            self.client.delete_comment(extra.id)

    @cached_property
    def _earlier(self) -> list[Comment]:
        return self._comments(self.author)

    def _shown(self) -> Shown | None:
        ours = self._earlier
        found = re.match(r"<!-- [^\n:]*: diff=(\w+) after=([0-9]{1,30}) -->", ours[0].body) if ours else None
        return Shown(found[1], int(found[2])) if found else None

    def _comments(self, author: str) -> list[Comment]:
        marker = f"<!-- {self.name}:"
        comments = self.client.comments(self.pull.number)
        return [each for each in comments if each.user and each.user.login == author and each.body.startswith(marker)]
