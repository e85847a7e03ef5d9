"""The parts of tree growth that depend on the outcome being a censored time.

Read `inputs`, `entries`, `batch` and `ties` for the data. Then `risk_sets`, `cox`, `newton`,
`likelihood` and `solvers` find a split's direction (`net` has the elastic net). `split_rules` and
`design_effect` score a cut, `stopping` decides whether a node is splittable, and `curves` estimates
a leaf's curves.

`causes` turns an attempt with competing risks into one with a single cause. With entry times,
`intervals` and `interval_sums` define the risk sets, `subjects` counts subjects, and the other
`interval_` modules replace the steps that sum over risk sets. These functions are marked with
`specialize`, so that they are compiled only for the outcomes that need them.
"""
