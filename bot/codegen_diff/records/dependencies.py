"""The paths of a repository that a report depends on. The Action reads these with only the standard library."""

import json
from dataclasses import asdict, dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Dependencies:
    """All paths are relative to the repository's root, which is `.`."""

    paths: frozenset[str]
    """These were read, examined or looked for in vain."""
    listed: frozenset[str]
    """The names in these folders were read."""
    folders: frozenset[str]
    """Everything beneath these counts."""
    namesakes: frozenset[str]
    """Files and packages of these names were read outside the repository. A change to a copy must be reported."""
    built: bool
    """Whether a package was installed from the checkout. Nobody traced which files its build read."""

    def touched_by(self, name: str, appears_or_goes: bool) -> bool:
        path = PurePosixPath(name)
        return (
            name in self.paths
            or (appears_or_goes and str(path.parent) in self.listed)
            or any(map(path.is_relative_to, self.folders))
            or not self.namesakes.isdisjoint(path.parts)
        )

    def encode(self) -> str:
        return json.dumps(asdict(self), default=sorted)

    @classmethod
    def decode(cls, text: str) -> "Dependencies":
        fields = json.loads(text)
        built = fields.pop("built")
        return cls(**{name: frozenset(paths) for name, paths in fields.items()}, built=built)
