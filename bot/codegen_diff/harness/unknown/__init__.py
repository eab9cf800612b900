"""Let an existing test run on past the values that a virtual card has not computed.

reads.py     Follows what the test reads from the card, and keeps count of its checks and its guesses.
hooks.py     Wraps `item`, `allclose` and their like.
frames.py    Tells a check from the code under test.
values.py    The numbers, tensors and arrays that stand for unknown ones.
outcomes.py  Reads the test's bytecode, to learn which answer to a condition would fail a check.
"""
