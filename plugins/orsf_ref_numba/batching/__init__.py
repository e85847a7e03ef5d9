"""How nodes are processed eight at a time. Nothing here depends on the outcome or on a statistic.

Read `lanes` for what a batch is, `queue` for how nodes are grouped into batches, `design` for a
batch's predictor values, and `scratch` for how temporary arrays are declared and laid out.
"""
