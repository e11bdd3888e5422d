"""Where a project says that its dependencies come from: its lockfile, its workspace and its folders."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from index import Refusal, normalise
from project import text_of, toml

LOCKFILES = ("uv.lock", "poetry.lock")
OWN_INDEX = "if it is locked to an index of its own, put that first in `indexes`"


def find(root: Path) -> str | None:
    return next((name for name in LOCKFILES if (root / name).is_file()), None)


@dataclass
class Locked:
    """One version of a package from an index. Its hashes hold it to the same files, whichever index serves them."""

    index: str
    wheels: list[str]
    sdists: list[str]

    @classmethod
    def of(cls, package: dict[str, Any]) -> Locked:
        source, files = package.get("source", {}), package.get("files", [])
        wheels = [*package.get("wheels", []), *(it for it in files if it["file"].endswith(".whl"))]
        sdists = [package.get("sdist", {}), *(it for it in files if it not in wheels)]
        wheels, sdists = ([file["hash"] for file in each if "hash" in file] for each in (wheels, sdists))
        return cls(source.get("registry") or source.get("url", ""), wheels, sdists)

    def check(self, name: str, sdist: str | None, indexes: list[str]) -> None:
        """`sdist` is the hash of the source distribution that was taken. uv has checked a wheel's."""
        if self.wheels or self.sdists:
            if not (sdist in self.sdists if sdist else self.wheels):
                raise Refusal(f"the index has another file for {name} than its lockfile; {OWN_INDEX}")
        elif self.index and self.index.rstrip("/") != indexes[0].rstrip("/"):
            raise Refusal(f"its lockfile has no hash for {name}; {OWN_INDEX}")


def from_indexes(lockfile: Path) -> list[dict[str, Any]]:
    def is_from_index(source: dict[str, str]) -> bool:
        return not source or "registry" in source or source.get("type") == "legacy"

    return [each for each in toml(text_of(lockfile)).get("package", []) if is_from_index(each.get("source", {}))]


def locked(lockfile: Path) -> dict[tuple[str, str], Locked]:
    return {(normalise(each["name"]), each["version"]): Locked.of(each) for each in from_indexes(lockfile)}


def constraints(lockfile: Path) -> Iterator[str]:
    """A line for each locked package."""
    packages = from_indexes(lockfile)
    counts = Counter(package["name"] for package in packages)
    for package in packages:
        markers = package.get("resolution-markers") or [package.get("markers")]
        if counts[package["name"]] > 1 and not all(isinstance(marker, str) for marker in markers):
            raise Refusal(f"its {lockfile.name} has {package['name']} twice, and does not say when; lock it again")
        marker = " ; " + " or ".join(f"({each})" for each in markers) if counts[package["name"]] > 1 else ""
        hashes = "".join(f" --hash={each}" for each in Locked.of(package).wheels)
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
