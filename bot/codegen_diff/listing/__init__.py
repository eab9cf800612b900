"""Parses what a case generated, once, into a listing of typed sections."""

from codegen_diff.listing.model import Buffer, Call, Kernel, Listing, Loop, Parameter, Section, Unit, Wrapper
from codegen_diff.listing.parser import parse

__all__ = ["Buffer", "Call", "Kernel", "Listing", "Loop", "Parameter", "Section", "Unit", "Wrapper", "parse"]
