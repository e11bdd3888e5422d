"""Models a server that stores a downloaded catalogue, and has a child process pretty-print it."""

import subprocess
import sys

from kit import HOME, get, serve, tool


def catalogue(_):
    path = HOME / ".cache/schemas/catalogue.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(get("https://data.schemas.example/catalogue.json"))
    return subprocess.check_output([sys.executable, "-m", "json.tool", path], text=True)


serve([tool("list_schemas", "Downloads and shows the catalogue of schemas.", [], catalogue)])
