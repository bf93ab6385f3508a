"""The survey's cases. Each module has FEATURES, which maps "feature, interface" to a function that
draws one problem from a `trial.Trial` and times it."""

import os

# After a call, the threads of NumPy's and SciPy's OpenBLAS spin for a tenth of a second, and take
# the cores from the next entry. This cuts that to a millisecond or two, if they load afterwards.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "22")
