"""Compilation, SIMD and random numbers. The only package that imports Numba or llvmlite."""
