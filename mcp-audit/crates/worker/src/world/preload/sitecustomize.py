"""Python runs this at its start. It leaves the module path and the modules as it found them."""

import contextlib
import importlib
import os
import sys

for name in ("answers", "functions"):
    importlib.import_module(name).install()
    del sys.modules[name]

sys.path.remove(os.path.dirname(__file__))
ours = sys.modules.pop(__name__)
with contextlib.suppress(ImportError):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, ours)
