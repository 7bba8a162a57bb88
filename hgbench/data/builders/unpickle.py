"""The only reader of upstream pickles, restricted to arrays, sparse matrices and containers."""

import codecs
import collections
import copyreg
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from hgbench.core.errors import HGBenchError

_BUILTIN_TYPES = (list, dict, set, frozenset, tuple, object, int, float, bytes, bytearray)
_SPARSE_CLASS_NAMES = [
    f"{layout}_{suffix}"
    for layout in ("csr", "csc", "coo", "lil")
    for suffix in ("matrix", "array")
]
# Keyed by the top-level package, since NumPy and SciPy have moved these between modules.
_ALLOWED_GLOBALS: dict[tuple[str, str], Any] = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "matrix"): np.matrix,
    ("numpy", "dtype"): np.dtype,
    # NumPy's reconstruction functions are private, but the pickle protocol returns them.
    ("numpy", "_reconstruct"): np.zeros(1).__reduce__()[0],
    ("numpy", "scalar"): np.float64(0).__reduce__()[0],
    ("numpy", "_frombuffer"): np.zeros(1).__reduce_ex__(5)[0],
    ("collections", "defaultdict"): collections.defaultdict,
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("_codecs", "encode"): codecs.encode,
    **{
        (module, "_reconstructor"): vars(copyreg)["_reconstructor"]
        for module in ("copyreg", "copy_reg")
    },
    **{
        (module, builtin.__name__): builtin
        for module in ("builtins", "__builtin__")
        for builtin in _BUILTIN_TYPES
    },
    **{("scipy", name): getattr(sparse, name) for name in _SPARSE_CLASS_NAMES},
}


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (key := (module.partition(".")[0], name)) not in _ALLOWED_GLOBALS:
            raise pickle.UnpicklingError(f"it references {module}.{name}, which is not allowed")
        return _ALLOWED_GLOBALS[key]


def read_pickle(path: Path) -> Any:
    with path.open("rb") as stream:
        try:
            return _RestrictedUnpickler(stream, encoding="latin1").load()
        except (pickle.UnpicklingError, EOFError, ValueError, TypeError, LookupError) as error:
            raise HGBenchError(f"{path} cannot be unpickled: {error}.") from error
