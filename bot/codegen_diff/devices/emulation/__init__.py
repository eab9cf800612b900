"""Compute on a virtual card what a real one would, so that a case's results can be checked.

emulator.py     Takes over the card's launches, operators and allocations for one run, until its budget is spent.
partial.py      The same for an existing test, of which it computes only what is cheap.
layouts.py      Remembers the layouts of results, which a test's loop asks for again and again.
operators.py    Prices an eager operator or a library call, and computes it on the CPU.
equivalents.py  The operators that the CPU lacks, such as fused attention.
rounding.py     Perturbs a run, to learn how far rounding alone can move its results.
"""
