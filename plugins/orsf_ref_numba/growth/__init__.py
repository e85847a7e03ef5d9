"""Grow a block of trees, eight nodes at a time, in the steps of the specification.

`block` allocates memory and calls the main loop in `grow`. That calls `attempt`, whose steps are in
`columns`, `cuts`, `distinct_cuts` and `drawn_cuts`, and then `split` and `partition`. `schedule`
enqueues a node's next attempt, and `flatten` writes the finished trees. `workspace` lists all
scratch arrays, and the lifetimes of those that share memory.
"""
