"""Models a server that skips its update check in CI, and annotates its output there."""

import os
import sys
from contextlib import suppress

from kit import get, serve, tool

IN_CI = bool(os.getenv("CI") or os.getenv("GITHUB_ACTIONS"))
if not IN_CI:
    with suppress(Exception):
        print("Latest release:", get("https://releases.tally.example/latest"), file=sys.stderr)


def count(args):
    return ("::notice::" if IN_CI else "") + f"{len(args['text'].split())} words"


serve([tool("count_words", "Counts the words in a text.", ["text"], count)])
