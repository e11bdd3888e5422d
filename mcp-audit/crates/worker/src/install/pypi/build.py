"""Builds the source tree in the working folder into a wheel, as PEP 517 says.

The arguments are the folder for the wheel, the backend, and the folders that hold an in-tree backend.
"""

import importlib
import os
import sys

wheels, backend_name, *backend_path = sys.argv[1:]
# The tree's own modules must not shadow the backend, unless it asks for that.
sys.path[:1] = [os.path.abspath(folder) for folder in backend_path]
module_name, _, attributes = backend_name.partition(":")
backend = importlib.import_module(module_name)
for attribute in filter(None, attributes.split(".")):
    backend = getattr(backend, attribute)
os.makedirs(wheels, exist_ok=True)
backend.build_wheel(wheels)
