"""Run a Triton kernel on the CPU, from the IR that Triton's own front end makes of it.

Triton's interpreter runs a kernel's Python one block at a time, and has neither libdevice nor arithmetic in bfloat16.
This one runs many blocks of the grid at once. A value is a tensor whose first dimension is the block of the grid, and
any dimension along which it does not vary may have size 1. So `program_id(0) * 8 + arange(0, 8)` over 100 blocks adds
shapes (100, 1) and (1, 8).

launch.py       Binds a launch's arguments and walks its grid.
frontend.py     Asks Triton for the IR, which `ir.py` parses.
execution.py    Control flow, reductions and scans.
arithmetic.py   Elementwise operations, with `libdevice.py`.
shapes.py       Operations that rearrange or multiply tiles.
memory.py       Loads, stores and atomics, each checked against its buffer.
dataflow.py     Says where each pointer comes from, without running anything.
sampling.py     Counts what a launch does, from a few of its blocks and without the values in memory.
"""
