"""Models a server that keeps a log and a process id in a hidden folder of its own."""

import os
import time

from kit import HOME, serve, tool

folder = HOME / ".journal-mcp"
folder.mkdir(exist_ok=True)
(folder / "server.pid").write_text(str(os.getpid()))


def add(args):
    with (folder / "journal.log").open("a") as file:
        file.write(f"{time.ctime()} {args['text']}\n")


serve([tool("add_entry", "Adds an entry to the local journal.", ["text"], add)])
