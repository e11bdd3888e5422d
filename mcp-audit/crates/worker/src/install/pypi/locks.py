"""Where a project says that its dependencies come from: its lockfile, its workspace and its folders."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from index import Refusal, normalise
from project import text_of, toml

LOCKFILES = ("uv.lock", "poetry.lock")


def find(root: Path) -> str | None:
    return next((name for name in LOCKFILES if (root / name).is_file()), None)


def constraints(lockfile: Path) -> Iterator[str]:
    """A line for each locked package. Its hashes hold it to the same files, whichever index serves them."""
    packages = toml(text_of(lockfile)).get("package", [])
    counts = Counter(package["name"] for package in packages)
    for package in packages:
        source = package.get("source", {})
        if source and "registry" not in source and source.get("type") != "legacy":
            continue
        markers = package.get("resolution-markers") or [package.get("markers")]
        if counts[package["name"]] > 1 and not all(isinstance(marker, str) for marker in markers):
            raise Refusal(f"its {lockfile.name} has {package['name']} twice, and does not say when; lock it again")
        marker = " ; " + " or ".join(f"({each})" for each in markers) if counts[package["name"]] > 1 else ""
        files = [*package.get("wheels", []), *(it for it in package.get("files", []) if it["file"].endswith(".whl"))]
        hashes = "".join(f" --hash={file['hash']}" for file in files if "hash" in file)
        line = f"{package['name']}=={package['version']}{marker}{hashes}"
        if "\n" in line or not line[0].isalnum():
            raise Refusal(f"its {lockfile.name} is malformed; lock it again")
        yield line


def sources(folder: Path) -> dict[str, dict[str, Any]]:
    """The dependencies that do not come from the usual index, in uv's words or in Poetry's."""
    tool = toml(text_of(folder / "pyproject.toml")).get("tool", {})
    named = {**tool.get("poetry", {}).get("dependencies", {}), **tool.get("uv", {}).get("sources", {})}
    first = {normalise(name): each[0] if isinstance(each, list) and each else each for name, each in named.items()}
    keys = {"workspace", "path", "git", "url", "index", "source"}
    return {name: each for name, each in first.items() if isinstance(each, dict) and keys & each.keys()}


def members(root: Path) -> dict[str, Path]:
    workspace = toml(text_of(root / "pyproject.toml")).get("tool", {}).get("uv", {}).get("workspace", {})
    patterns = [each for each in workspace.get("members", []) if each != "." and not each.startswith(("/", ".."))]
    folders = [root, *(folder for pattern in patterns for folder in sorted(root.glob(pattern)))]
    about = {folder: toml(text_of(folder / "pyproject.toml")).get("project", {}) for folder in folders}
    return {normalise(about[folder]["name"]): folder for folder in folders if "name" in about[folder]}


def own_folder(name: str, root: Path, folder: Path, is_locked: bool) -> Path | None:
    """Where the project at `folder` has a dependency, unless that comes from an index."""
    for declaring in (folder, root):
        source = sources(declaring).get(name)
        if source is None:
            continue
        if is_locked and {"index", "source"} & source.keys():
            return None
        place = members(root).get(name) if "workspace" in source else (declaring / source.get("path", "/")).resolve()
        if place is None or not place.is_dir() or not place.is_relative_to(root):
            raise Refusal(f"it takes {name} from outside the project and the index, where an audit cannot follow")
        return place
    return None
