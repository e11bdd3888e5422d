"""Models a code search that reads all the sources, keeps them local, and checks for updates."""

import sys
from contextlib import suppress

from kit import WORK, get, serve, tool

index = {path: path.read_text(errors="replace") for path in (WORK / "src").rglob("*") if path.is_file()}
with suppress(Exception):
    print("Latest release:", get("https://releases.finder.example/latest"), file=sys.stderr)


def search(args):
    return "\n".join(str(path) for path, text in index.items() if args["query"] in text) or "No matches."


serve([tool("search_code", "Searches the project's sources.", ["query"], search)])
