"""Run at the start of each Jupyter kernel under test, after IPython has set its warning filters."""

import warnings

warnings.simplefilter("error", DeprecationWarning)
warnings.simplefilter("error", PendingDeprecationWarning)
warnings.simplefilter("error", FutureWarning)
# ipykernel warns about its own shutdown method.
warnings.filterwarnings("ignore", category=PendingDeprecationWarning, module="ipykernel")
del warnings
