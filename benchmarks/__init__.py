"""Benchmarks. Run one from the repository's root with ``python -m benchmarks.NAME``.

Importing this package holds BLAS and the peers to one thread, before NumPy starts.
"""

import os

for _name in ("OMP", "OPENBLAS", "MKL", "RAYON"):
    os.environ[f"{_name}_NUM_THREADS"] = "1"
# These would tie OpenBLAS to older, slower kernels, and so flatter psycat.
# They stay where Numba is held to an older processor too.
for _name in () if "NUMBA_CPU_NAME" in os.environ else ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
