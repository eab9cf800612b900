"""Learn whether code would fail if the condition that it is testing were true, or false.

This follows the bytecode from the instruction that asks. Source will not do, since pytest rewrites each `assert`, and
one line may test several conditions. For `x` in these lines:

    assert ready and not x          true must fail, so this is a check
    if x: self.fail("too large")    the same
    if x: launch()                  neither must, so this is a branch
"""

import dis
import re
from collections.abc import Iterator
from enum import Flag, auto
from functools import cache
from itertools import pairwise, takewhile
from types import CodeType, FrameType
from typing import NamedTuple

_NO_EFFECT = ("NOP", "NOT_TAKEN", "EXTENDED_ARG", "TO_BOOL", "RESUME", "COPY", "DUP_TOP", "PRECALL")
_ASKING = ("UNARY_NOT", "POP_JUMP", "JUMP_IF")
_MOVING = ("LOAD_FAST", "STORE_FAST", "LOAD_CONST", *_NO_EFFECT)
_FAILS = re.compile(r"_?fail(ureException)?")
_EXPECTS = {"assertTrue": True, "assertFalse": False}
_DEEPEST = 4
_JUMPS = {*dis.hasjrel, *dis.hasjabs}


class End(Flag):
    """These are the ways in which a function may end."""

    FAILS = auto()
    RETURNS = auto()
    RETURNS_TRUE = auto()
    RETURNS_FALSE = auto()


class _State(NamedTuple):
    at: int
    top: bool | None
    """The truth of the value on top of the stack, if it is known."""
    variables: frozenset[tuple[str, bool]]


class _Bytecode:
    def __init__(self, code: CodeType) -> None:
        self.instructions = list(dis.get_instructions(code))
        self.positions = {each.offset: at for at, each in enumerate(self.instructions)}
        self.expected: list[bool | None] = []
        """For each instruction, what the `assertTrue` or `assertFalse` whose argument it computes expects."""
        expected = None
        for before, each in pairwise([self.instructions[0], *self.instructions]):
            if each.opcode in dis.hasname:
                expected = _EXPECTS.get(each.argval, expected)
            elif each.opname == "POP_TOP" and before.opname.startswith("CALL"):
                expected = None
            self.expected.append(expected)

    def position(self, frame: FrameType) -> int:
        """Find the running instruction. A frame may point into its inline cache."""
        return self.positions[max(offset for offset in self.positions if offset <= frame.f_lasti)]


_read = cache(_Bytecode)


def ends(frame: FrameType, value: object, truth: bool, is_equality: bool = False) -> End:
    """Return how the code may end, if `value`, which `frame` is testing, has this truth.

    `is_equality`: it is the result of `==`, from which a list's `!=` and `not in` get the opposite truth.
    """
    at = _read(frame.f_code).position(frame)
    instruction = _read(frame.f_code).instructions[at]
    inverts = (instruction.opname, instruction.argval) in (("COMPARE_OP", "!="), ("CONTAINS_OP", 1)) and is_equality
    aliases = frozenset((name, truth) for name, held in frame.f_locals.items() if held is value)
    after = at if instruction.opname.startswith(_ASKING) else at + 1
    return _with_callers(frame, _State(after, truth != inverts, aliases), _DEEPEST)


def after_comparing(frame: FrameType) -> tuple[str, dict[bool, End]]:
    """Return the next comparison on the running line, such as `>`, and how the code may end for each of its truths."""
    code = _read(frame.f_code)
    lines = {offset: line for start, end, line in frame.f_code.co_lines() for offset in range(start, end)}
    for at in range(code.position(frame), len(code.instructions)):
        instruction = code.instructions[at]
        if lines[instruction.offset] not in (frame.f_lineno, None) or instruction.opcode in _JUMPS:
            break
        if instruction.opname == "COMPARE_OP":
            starts = {truth: _State(at + 1, truth, frozenset()) for truth in (True, False)}
            return instruction.argval, {truth: _with_callers(frame, each, _DEEPEST) for truth, each in starts.items()}
    return "", {}


def after_identity(frame: FrameType) -> dict[bool, End]:
    """Return how the code may end for each result of the running call, if `is True` or the like comes next."""
    code = _read(frame.f_code)
    start = code.position(frame) + 1
    moves = list(takewhile(lambda each: each.opname.startswith(_MOVING), code.instructions[start:]))
    test = code.instructions[start + len(moves)]
    constants = [_truth(each.argval) for each in moves if each.opname == "LOAD_CONST"]
    names = [name for each in moves if "FAST" in each.opname for name in _names(each.argval)]
    is_put_aside = bool(moves) and moves[0].opname.startswith("STORE_FAST") and names.count(names[0]) == 1
    if test.opname != "IS_OP" or constants not in ([True], [False]) or is_put_aside:
        return {}
    tops = {truth: (truth is constants[0]) != bool(test.arg) for truth in (True, False)}
    after = start + len(moves) + 1
    return {truth: _with_callers(frame, _State(after, top, frozenset()), _DEEPEST) for truth, top in tops.items()}


def _with_callers(frame: FrameType, start: _State, depth: int) -> End:
    """Follow a truth that a function returns into its caller."""
    found = _explore(frame.f_code, start)
    total = found & (End.FAILS | End.RETURNS)
    for end in (End.RETURNS_TRUE, End.RETURNS_FALSE):
        if end in found and (caller := frame.f_back) and depth:
            after = _State(_read(caller.f_code).position(caller) + 1, end is End.RETURNS_TRUE, frozenset())
            total |= _with_callers(caller, after, depth - 1)
        elif end in found:
            total |= End.RETURNS
    return total


@cache
def _explore(code: CodeType, start: _State) -> End:
    found, waiting, seen = End(0), [start], {start}
    while waiting and not (End.FAILS in found and End.RETURNS in found):
        for following in _step(_read(code), waiting.pop()):
            if isinstance(following, End):
                found |= following
            elif following not in seen:
                seen.add(following)
                waiting.append(following)
    return found


def _step(code: _Bytecode, state: _State) -> Iterator[_State | End]:
    at, top, variables = state
    instruction = code.instructions[at]
    name, value = instruction.opname, instruction.argval
    if name in ("RAISE_VARARGS", "RERAISE") or (instruction.opcode in dis.hasname and _FAILS.fullmatch(value)):
        yield End.FAILS
    elif name.startswith(("RETURN_", "YIELD_")):
        returned = _truth(value) if name == "RETURN_CONST" else top
        yield End.RETURNS if returned is None else End.RETURNS_TRUE if returned else End.RETURNS_FALSE
    elif instruction.opcode in _JUMPS:
        yield from _jumps(name, state, code.positions[value])
    elif name in _NO_EFFECT:
        yield _State(at + 1, top, variables)
    elif name == "UNARY_NOT":
        yield _State(at + 1, None if top is None else not top, variables)
    elif name.startswith(("LOAD_FAST", "STORE_FAST")):
        yield _with_variables(name, value, state)
    elif top is not None and code.expected[at] not in (None, top):
        yield End.FAILS
    else:
        is_kept = name == "LOAD_CONST" and code.instructions[at + 1].opname.startswith(("RETURN_", "STORE_FAST"))
        yield _State(at + 1, _truth(value) if is_kept else None, variables)


def _jumps(name: str, state: _State, target: int) -> Iterator[_State]:
    at, top, variables = state
    if "_IF_TRUE" in name or "_IF_FALSE" in name:
        when = "_IF_TRUE" in name
        if top in (None, when):
            yield _State(target, top, variables)
        if top != when:
            yield _State(at + 1, None, variables)
    elif name.startswith("JUMP") and "_IF_" not in name:
        yield _State(target, top, variables)
    else:
        yield from (_State(following, None, variables) for following in (target, at + 1))


def _with_variables(name: str, names: str | tuple[str, ...], state: _State) -> _State:
    """One instruction may load or store two variables, as `STORE_FAST_LOAD_FAST` does."""
    top, known = state.top, dict(state.variables)
    for action, variable in zip(re.findall("LOAD|STORE", name), _names(names), strict=False):
        if action == "LOAD":
            top = known.get(variable)
        else:
            known.pop(variable, None)
            known |= {} if top is None else {variable: top}
            top = None
    return _State(state.at + 1, top, frozenset(known.items()))


def _names(names: str | tuple[str, ...]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


def _truth(constant: object) -> bool | None:
    return constant if isinstance(constant, bool) else None
