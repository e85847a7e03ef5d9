"""Call a `node_solver` of a `numba.njit` function from the compiled grower (clause 4.6).

Every call goes through a function pointer, so the grower is compiled once for all such solvers:

    grower -> `batch.solve_batch` -> `function`'s wrapper -> the solver's function -> `generator`

Only the wrapper and the function are compiled in each process. All share the memory of `context`.
`solver` connects them, and reports their errors.
"""
