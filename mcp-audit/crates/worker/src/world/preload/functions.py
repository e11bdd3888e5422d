"""Reports which of the package's own functions ran. `world/functions.rs` gives the format."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Iterator
from types import CodeType
from typing import Any

APIS = {
    "network": {"requests", "httpx", "aiohttp", "urlopen", "socket", "smtplib", "websockets", "AsyncClient"},
    "process": {"subprocess", "Popen", "system", "popen", "create_subprocess_exec", "create_subprocess_shell", "eval", "exec"},
    "file": {"open", "read_text", "write_text", "read_bytes", "write_bytes", "unlink", "rmtree", "shutil", "listdir"},
}  # fmt: skip
# A class's body lacks this flag.
IS_FUNCTION = 1


def functions_in(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            if inner.co_flags & IS_FUNCTION and not inner.co_name.startswith("<"):
                yield inner
            yield from functions_in(inner)


def describe(code: CodeType) -> dict[str, Any]:
    """A module lists its functions, and a function says that it ran."""
    if code.co_name != "<module>":
        return {"ran": [code.co_firstlineno] if code.co_flags & IS_FUNCTION and code.co_name[0] != "<" else []}
    functions = list(functions_in(code))
    mentions = [[kind for kind, names in APIS.items() if names.intersection(each.co_names)] for each in functions]
    return {
        "all": [each.co_firstlineno for each in functions],
        "notable": [
            [each.co_firstlineno, each.co_firstlineno, each.co_name, kinds]
            for each, kinds in zip(functions, mentions)
            if kinds
        ],
    }


def follow(folder: str, report: str) -> None:
    own = (f"{folder}/", f"{folder}.py")
    seen: set[tuple[str, int, str]] = set()
    # Written as it comes, since a server may be ended without a chance to write.
    descriptor = os.open(report, os.O_WRONLY | os.O_APPEND)

    def note(code: CodeType) -> None:
        key = (code.co_filename, code.co_firstlineno, code.co_name)
        if key not in seen:
            seen.add(key)
            os.write(descriptor, (json.dumps({"file": code.co_filename, **describe(code)}) + "\n").encode())

    def traced(frame: Any, _event: str, _argument: Any) -> None:
        if frame.f_code.co_filename.startswith(own):
            note(frame.f_code)

    monitoring = getattr(sys, "monitoring", None)
    if monitoring is None:
        threading.settrace(traced)
        sys.settrace(traced)
        return

    def started(code: CodeType, _offset: int) -> Any:
        if code.co_filename.startswith(own):
            note(code)
        return monitoring.DISABLE

    tool = 4
    monitoring.use_tool_id(tool, "functions")
    monitoring.register_callback(tool, monitoring.events.PY_START, started)
    monitoring.set_events(tool, monitoring.events.PY_START)


def install() -> None:
    settings = os.path.join(os.path.dirname(__file__), "functions.json")
    if os.path.exists(settings):
        with open(settings, encoding="utf-8") as file:
            follow(**json.load(file))
