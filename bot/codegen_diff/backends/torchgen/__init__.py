"""This backend generates ATen's C++ from `native_functions.yaml`. That code builds only with the rest of ATen."""
