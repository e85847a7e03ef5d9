"""Route rows through grown trees, and sum the values of their leaves.

Read `predict`, which sums leaf values, then `descend`, which finds the leaves with `top_subtree`
and `rows`. `reroute` serves variable importance, and `sweep` serves partial dependence.
"""
