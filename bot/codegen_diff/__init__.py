"""Show what a pull request does to the code that PyTorch's compilers generate."""

from codegen_diff.decorator import fixture

__all__ = ["fixture"]
__version__ = "0.1.0"
