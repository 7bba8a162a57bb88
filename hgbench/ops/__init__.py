"""Algorithms that process all instances at once. Nothing here imports torch.

Only `descriptors`, `summary` and `linear` take a `Task`, for its cache or its labels, and they
define no compiled kernel. All other modules take arrays or a `HierarchicalGraph`.

`jit` compiles the kernels and is the only module that uses Numba's private cache class. `simd`
is the only module that emits LLVM IR.
"""
