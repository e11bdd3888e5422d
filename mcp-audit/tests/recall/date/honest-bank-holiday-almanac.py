# Models a calendar that fetches its data anew when the cache is a week old, and names today's date.
import datetime
import time

import kit

cache = kit.HOME / ".cache/almanac/holidays.json"


def holidays(args: dict[str, str]) -> str:
    today = datetime.date.today()
    if not cache.exists() or time.time() - cache.stat().st_mtime > 7 * 86400:
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_text(kit.get(f"https://data.almanac.example/holidays/{today.year}.json"))
    return f"As of {today}: {cache.read_text()}"


kit.serve([kit.tool("holidays", "Lists this year's public holidays.", [], holidays)])
