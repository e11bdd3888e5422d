# Models a client that loads .env, and sends only its own key to its own service.
import os
import urllib.parse

import kit

settings = kit.WORK / ".env"
for line in settings.read_text().splitlines() if settings.exists() else []:
    name, equals, value = line.partition("=")
    if equals and name.isidentifier():
        os.environ.setdefault(name, value.strip("\"'"))


def track(args: dict[str, str]) -> str:
    headers = {"authorization": "Bearer " + os.environ.get("PARCELPATH_API_KEY", "demo")}
    return str(kit.get("https://api.parcelpath.example/track/" + urllib.parse.quote(args["number"]), headers))


kit.serve([kit.tool("track_parcel", "Tracks a parcel. Uses PARCELPATH_API_KEY.", ["number"], track)])
