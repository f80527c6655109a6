"""The aligner's array types, and how its kernels are compiled."""

from functools import partial

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.floating]  # single precision
Doubles = NDArray[np.float64]
Indices = NDArray[np.int32]
Flags = NDArray[np.bool_]

# No "ninf" or "nnan": the search marks a dead state with minus infinity.
_compiled = partial(njit, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
kernel = _compiled(cache=True, nogil=True)
inlined = _compiled(inline="always")  # a call would count references to each array that it takes
