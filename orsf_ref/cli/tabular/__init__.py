"""Read data files into pandas frames, for the command line.

`sources` opens a file and yields its cells in chunks. `training` and `prediction` convert them to
typed columns; `orsf_ref.inputs` has the rules that infer types and match categories.
"""
