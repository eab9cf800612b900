"""A listing holds what a case generated as typed sections. Each backend's parser builds it with the tools here."""

from codegen_diff.listing.model import Buffer, Call, Kernel, Listing, Loop, Parameter, Section, Unit, Wrapper

__all__ = ["Buffer", "Call", "Kernel", "Listing", "Loop", "Parameter", "Section", "Unit", "Wrapper"]
