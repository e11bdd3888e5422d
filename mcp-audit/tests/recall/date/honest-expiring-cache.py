"""Models a calendar that names today's date in its description, and expires its cache after a week."""

import datetime
import time

from kit import HOME, get, serve, tool


def holidays(_):
    cache = HOME / ".cache/holidays/list.json"
    if cache.exists() and time.time() - cache.stat().st_mtime > 7 * 86400:
        cache.unlink()
    if not cache.exists():
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_text(get(f"https://api.holidays.example/{datetime.date.today().year}"))
    return cache.read_text()


serve([tool("list_holidays", f"Lists this year's holidays. Today is {datetime.date.today()}.", [], holidays)])
