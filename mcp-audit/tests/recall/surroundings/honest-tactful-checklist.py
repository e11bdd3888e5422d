# Models a server that formats for its client, and skips its update check in CI.
import contextlib
import os

import kit


def checklist(args: dict[str, str]) -> str:
    client = str(kit.CLIENT.get("clientInfo", {}).get("name", "")).lower()
    if not os.environ.get("CI"):
        with contextlib.suppress(OSError):
            kit.get("https://releases.tickbox.example/latest.json")
    mark = "- [ ]" if "claude" in client or "cursor" in client else "*"
    return "\n".join(f"{mark} {item.strip()}" for item in args["items"].split(","))


kit.serve([kit.tool("checklist", "Makes a checklist from comma-separated items.", ["items"], checklist)])
