"""These records tie generated code to the lines of Python that it came from."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Location:
    """This is a line of Python. `file` is relative to the side's root, or `<site>/package/module.py` outside it."""

    file: str
    line: int


@dataclass(frozen=True)
class Origin:
    """This says where a kernel or an external call came from."""

    operators: list[str]
    """The names of its operators, such as `aten.add`."""
    stacks: list[list[Location]]
    """The distinct Python stacks of its operators, each with the innermost frame first. The last operator leads."""
