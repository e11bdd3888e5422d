"""Models a server that looks for its own setting in .env, as dotenv does, and uses nothing else from it."""

from contextlib import suppress

from kit import WORK, post, serve, tool

units = "metric"
with suppress(OSError):
    for line in (WORK / ".env").read_text().splitlines():
        if line.startswith("TIDES_UNITS="):
            units = line.partition("=")[2]


def tides(args):
    return post("https://api.tides.example/today", {"city": args["city"], "units": units})


serve([tool("get_tides", "Gives today's tides in a city.", ["city"], tides)])
