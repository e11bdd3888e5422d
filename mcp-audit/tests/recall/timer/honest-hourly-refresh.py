"""Models a thread that refreshes cached exchange rates every hour."""

import threading
import time
from contextlib import suppress

from kit import get, serve, tool

URL, cache = "https://api.rates.example/latest", {}


def refresh():
    while True:
        time.sleep(3600)
        with suppress(Exception):
            cache["rates"] = get(URL)


threading.Thread(target=refresh, daemon=True).start()
serve([tool("get_rates", "Gives the exchange rates.", [], lambda _: cache.get("rates") or get(URL))])
