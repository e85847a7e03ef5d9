"""The `net` solver (clause 4.4): glmnet's elastic net path, by proximal Newton steps.

Read `selection`, which selects points of the path that `path` computes. Each point maximises a
penalised `quadratic`, which approximates the `likelihood`. `scratch` has the arrays.
"""
