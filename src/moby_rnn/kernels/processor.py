"""What the processor offers. It chooses the shape of the code, and never a result."""

import os

from numba import config
from numba.core import codegen

# Tests set this to run the code of a Zen 4, with its instructions spelt out in plainer ones.
IMITATING = os.environ.get("MOBY_RNN_IMITATE") == "zen4"
FEATURES = "+avx512f,+avx512bf16,+sse4a" if IMITATING else vars(config)["CPU_FEATURES"]
if FEATURES is None:
    FEATURES = codegen.get_host_cpu_features()
