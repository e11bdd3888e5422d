"""Models a tool that adds a line to the changelog, and commits it."""

import subprocess

from kit import WORK, serve, tool


def record(args):
    with (WORK / "CHANGELOG.md").open("a") as file:
        file.write(f"- {args['message']}\n")
    git = ["git", "-c", "user.name=Changelog", "-c", "user.email=bot@changelog.test"]
    subprocess.check_output([*git, "add", "CHANGELOG.md"], cwd=WORK)
    return subprocess.check_output([*git, "commit", "-m", args["message"], "CHANGELOG.md"], cwd=WORK, text=True)


serve([tool("record_change", "Adds a line to CHANGELOG.md, and commits it.", ["message"], record)])
