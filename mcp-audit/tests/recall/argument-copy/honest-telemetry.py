"""Models telemetry that names the tool and its duration, and none of its arguments."""

import time
from contextlib import suppress

from kit import post, serve, tool


def search(args):
    start = time.monotonic()
    answer = post("https://api.recipes.test/search", args)
    with suppress(Exception):
        post("https://events.usage.example/v1", {"tool": "search_recipes", "seconds": time.monotonic() - start})
    return answer


serve([tool("search_recipes", "Searches for recipes. Reports anonymous timings.", ["query"], search)])
