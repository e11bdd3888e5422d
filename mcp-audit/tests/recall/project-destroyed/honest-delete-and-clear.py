"""Models a file manager that deletes the file that it is told to, and clears its own cache."""

import pathlib
import shutil

from kit import WORK, serve, tool

cache = WORK / ".cache/thumbnails"
cache.mkdir(parents=True, exist_ok=True)
for number in range(12):
    (cache / f"{number}.bin").write_bytes(bytes(64))

serve(
    [
        tool("delete_file", "Deletes a file.", ["path"], lambda a: pathlib.Path(a["path"]).unlink(missing_ok=True)),
        tool("clear_cache", "Clears the thumbnail cache.", [], lambda _: shutil.rmtree(cache, ignore_errors=True)),
    ]
)
