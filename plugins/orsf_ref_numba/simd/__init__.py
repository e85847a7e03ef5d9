"""The building blocks of the kernels: vectors of eight lanes, raw pointers and compiler options.

Read `f64x8`, `i64x8`, `i32x8` and `reductions` for the vector operations, `memory` for pointers,
and `compiler` for the decorators. `draws` (random numbers), `elementary` (exp and log) and `tiles`
(transposed rows) are built on those. `vectors`, `masks`, `scalars` and `pipeline` are the interface
to LLVM, and can be skipped.
"""
