import os

from hypothesis.internal.conjecture import providers

# The tests already run one process to a core, and the matrices are small.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# So much work repays compiling, and a second process would only take a core from the other tests.
os.environ.setdefault("LBTOOL_COMPILE_AT_ONCE", "1")
os.environ.setdefault("MPLBACKEND", "agg")

# Hypothesis mixes the numbers in the project's imported source files into its draws. Those would
# change with every edit, and with the tests that the same process happened to run before.
providers._get_local_constants = lambda: providers._local_constants
