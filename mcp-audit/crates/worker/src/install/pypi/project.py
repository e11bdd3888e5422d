"""What a source tree needs and provides, read from its files without running any of them."""

from __future__ import annotations

import configparser
import email
import importlib
import io
import re
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from index import Refusal, normalise

LEGACY_BACKEND = "setuptools.build_meta:__legacy__"
INLINE_METADATA = re.compile(r"^# /// script\s*$(.*?)^# ///\s*$", re.MULTILINE | re.DOTALL)


@dataclass
class Project:
    folder: Path
    requires: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    scripts: dict[str, str] = field(default_factory=dict)
    build_requires: list[str] = field(default_factory=list)
    backend: str = LEGACY_BACKEND
    backend_path: list[str] = field(default_factory=list)
    is_package: bool = False
    version: str = ""

    def required_names(self) -> list[str]:
        return [normalise(re.split(r"[^\w.-]", each.strip())[0]) for each in self.requires]


def text_of(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""


def toml(text: str) -> dict[str, Any]:
    try:
        reader = importlib.import_module("tomllib")
    except ImportError:
        reader = importlib.import_module("tomli")
    return dict(reader.loads(text))


def members(archive: bytes) -> Iterator[tuple[str, bytes]]:
    if archive.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(archive)) as zipped:
            yield from ((each.filename, zipped.read(each)) for each in zipped.infolist() if not each.is_dir())
        return
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            if member.isfile() and (contents := tar.extractfile(member)):
                yield member.name, contents.read()


def unpack(archive: bytes, folder: Path) -> None:
    """Regular files only, without the archive's top folder."""
    for name, data in members(archive):
        parts = Path(name).parts[1:]
        if parts and ".." not in parts:
            path = folder.joinpath(*parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            path.chmod(0o755 if data.startswith(b"#!") else 0o644)


def requirement_lines(text: str) -> list[str]:
    lines = [re.sub(r"(^|\s)(#.*|--hash=\S+)", "", line).strip(" \\") for line in text.splitlines()]
    if option := next((line.split()[0] for line in lines if line.startswith("-") and line != "-e ."), None):
        raise Refusal(f"its requirements.txt has {option[:20]}, which an audit does not follow; add a pyproject.toml")
    return [line for line in lines if line[:1].isalnum()]


def with_marker(requirement: str, *markers: str) -> str:
    name, _, own = requirement.partition(";")
    conditions = " and ".join(f"({marker.strip()})" for marker in (own, *markers) if marker.strip())
    return f"{name} ; {conditions}" if conditions else name


def egg_requirements(text: str) -> Iterator[str]:
    """Old source distributions list them in sections named `[extra:marker]`."""
    extra = marker = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
        else:
            yield with_marker(line, marker, f"extra == '{extra}'" if extra else "")


def console_scripts(text: str) -> dict[str, str]:
    sections = configparser.ConfigParser(delimiters=["="], interpolation=None, strict=False)
    sections.optionxform = str  # type: ignore[assignment,method-assign]
    sections.read_string(text)
    return dict(sections["console_scripts"]) if "console_scripts" in sections else {}


def read(folder: Path, script: str | None = None) -> Project:
    settings = toml(text_of(folder / "pyproject.toml"))
    about, system = settings.get("project", {}), settings.get("build-system", {})
    poetry = settings.get("tool", {}).get("poetry", {})
    published = email.message_from_string(text_of(folder / "PKG-INFO"))
    egg = next(iter(sorted([*folder.glob("*.egg-info"), *folder.glob("*/*.egg-info")])), folder / "absent")
    optional = about.get("optional-dependencies", {})
    declared = [with_marker(each, f"extra == '{extra}'") for extra in optional for each in optional[extra]]
    inline = INLINE_METADATA.search(text_of(folder / script)) if script else None
    candidates = [
        toml(re.sub(r"(?m)^# ?", "", inline[1])).get("dependencies") if inline else None,
        published.get_all("Requires-Dist"),
        about.get("dependencies", []) + declared,
        list(egg_requirements(text_of(egg / "requires.txt"))),
        [name for name in poetry.get("dependencies", {}) if name != "python"],
    ]
    requires: list[str] = next(filter(None, candidates), [])
    if not requires and not published:
        requires = requirement_lines(text_of(folder / "requirements.txt"))
    if any("\n" in each for each in requires):
        raise Refusal("its list of requirements is malformed")
    scripts = about.get("scripts") or poetry.get("scripts") or console_scripts(text_of(egg / "entry_points.txt"))
    backend = system.get("build-backend", LEGACY_BACKEND)
    build_requires = system.get("requires", ["setuptools"]) + (["wheel"] if backend.startswith("setuptools") else [])
    return Project(
        folder=folder,
        requires=requires,
        extras=published.get_all("Provides-Extra") or list(optional),
        scripts={name: target for name, target in scripts.items() if isinstance(target, str)},
        build_requires=build_requires,
        backend=backend,
        version=str(about.get("version") or poetry.get("version", "")),
        backend_path=system.get("backend-path", []),
        is_package=bool(system or scripts or published or (folder / "setup.py").exists()),
    )
