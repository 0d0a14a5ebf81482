"""The compiled inner loops.

`path.solve_folds` is the main entry point, and `state` defines the kernels' arrays.
Kernels allocate nothing: each writes to its `out` argument, to the fold or to the workspace.
"""
