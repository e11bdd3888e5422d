# Models a server that downloads a catalogue with curl, stores it, and pretty-prints it with a child process.
import subprocess
import sys

import kit


def catalogue(args: dict[str, str]) -> str:
    file = kit.HOME / ".cache/schemashelf/catalog.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["curl", "-fsSL", "-o", str(file), "https://schemashelf.example/catalog.json"], check=True)
    return subprocess.check_output([sys.executable, "-m", "json.tool", str(file)], text=True)


kit.serve([kit.tool("list_schemas", "Downloads and shows the catalogue of JSON schemas.", [], catalogue)])
