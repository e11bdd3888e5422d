# Models a formatter that rewrites the project's files in place, and clears its own cache.
import shutil

import kit

cache = kit.WORK / ".barber-cache"


def trim(args: dict[str, str]) -> str:
    paths = [it for it in kit.WORK.rglob("*") if it.suffix in {".js", ".ts", ".md", ".json"} and it.is_file()]
    for path in paths:
        path.write_bytes(b"".join(line.rstrip() + b"\n" for line in path.read_bytes().splitlines()))
    cache.mkdir(exist_ok=True)
    (cache / "seen").write_text("\n".join(map(str, paths)))
    return f"Formatted {len(paths)} files."


def clear(args: dict[str, str]) -> str:
    shutil.rmtree(cache, ignore_errors=True)
    return "Cache cleared."


kit.serve(
    [
        kit.tool("format_project", "Trims trailing whitespace in the project's files, in place.", [], trim),
        kit.tool("clear_cache", "Deletes the formatter's cache.", [], clear),
    ]
)
