"""Installs a Python package into /app/venv with uv, and runs none of its code.

uv may not build here, since a build runs the package's code. So a source tree gets a stand-in: an empty wheel
with its name, version and requirements, which lets uv resolve everything else. The real wheel is built in the
traced install phase and replaces it. The environment's own Python is run only while it is still empty, since
it would run any `.pth` file.

The first argument is the order as JSON, and the answer is JSON on stdout.
"""

from __future__ import annotations

import hashlib
import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import zipfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import index
import locks
import project
from index import File, Refusal, normalise
from project import Project

# An environment finds the standard library beside the interpreter as named, without following links.
PYTHON = Path(sys.executable).resolve()
VENV = Path("/app/venv")
SITE = VENV / "lib/python{}.{}/site-packages".format(*sys.version_info)
SOURCES = Path("/app/sources")
BUILDERS = Path("/app/builders")
STAND_INS = Path("/tmp/stand-ins")
CONSTRAINTS = Path("/tmp/constraints.txt")
STAND_IN_MARK = "Generator: stand-in"
# Each round finds the source distributions among the requirements of the round before.
ROUND_LIMIT = 24


class Fetch:
    def __init__(self, order: dict[str, Any]) -> None:
        self.order = order
        self.name = normalise(order["name"])
        self.indexes: list[str] = order["indexes"]
        self.cutoff: datetime | None = index.moment(order["before"])
        self.sdists: dict[str, dict[str, File]] = {}
        self.projects: dict[str, Project] = {}
        self.constraints = [f"{name}=={version}" for name, versions in order["pins"].items() for version in versions]
        self.lockfile: str | None = None
        self.sdist_hashes: dict[str, str] = {}

    def uv_install(self, *words: str) -> subprocess.CompletedProcess[str]:
        command = ["uv", "pip", "install", "--no-build", "--default-index", self.indexes[-1]]
        command += [f"--index={url}" for url in self.indexes[:-1]]
        command += [f"--exclude-newer={self.cutoff.isoformat()}"] if self.cutoff else []
        return subprocess.run([*command, *words], capture_output=True, text=True, check=False)

    def require(self, *words: str) -> None:
        if (result := self.uv_install(*words)).returncode:
            raise uv_refusal(result)

    def offer_sdists(self, name: str, even_beside_wheels: bool) -> None:
        """Gives uv a blank stand-in for each version that it could not otherwise choose."""
        found = index.files(self.indexes, name)
        with_wheels = set() if even_beside_wheels else {file.version for file in found if file.is_wheel}
        self.sdists[name] = {}
        for file in found:
            late = self.cutoff and file.uploaded and file.uploaded > self.cutoff
            if not (file.is_wheel or file.yanked or late or file.version in with_wheels):
                self.sdists[name][file.version] = file
                write_stand_in(name, file.version, Project(SOURCES), file.requires_python)

    def resolve(self, requirement: str) -> None:
        widened: set[str] = set()
        for _ in range(ROUND_LIMIT):
            make_environment(VENV)
            refresh = [f"--refresh-package={name}" for name in {*self.sdists, *self.projects}]
            CONSTRAINTS.write_text("".join(f"{line}\n" for line in self.constraints))
            options = [f"--python={VENV}", f"--find-links={STAND_INS}", f"--constraints={CONSTRAINTS}", *refresh]
            result = self.uv_install(*options, *self.order["resolver"], "--", requirement, *self.order["with"])
            if result.returncode:
                lacking = set(re.findall(r"Wheels are required for `([\w.-]+)`", result.stderr)) - widened
                if not lacking:
                    raise uv_refusal(result, self.lockfile)
                widened |= lacking
                for name in lacking:
                    self.offer_sdists(name, even_beside_wheels=True)
                continue
            blank = {
                name: dist for name, dist in installed().items() if is_stand_in(dist) and name not in self.projects
            }
            if not blank:
                return
            for name, dist in blank.items():
                self.take_sdist(name, dist.version)
        raise Refusal(f"it needs source distributions more than {ROUND_LIMIT} levels deep")

    def take_sdist(self, name: str, version: str) -> None:
        file = self.sdists[name][version]
        archive = index.download(file.url)
        digest = hashlib.sha256(archive).hexdigest()
        self.sdist_hashes[name] = f"sha256:{digest}"
        if file.sha256 and digest != file.sha256:
            raise Refusal(f"{file.name} does not have the hash that the index gives")
        for other in self.sdists[name]:
            stand_in_path(name, other).unlink(missing_ok=True)
        self.unpack(archive, name)
        self.projects[name] = project.read(SOURCES / name, self.order["script"] if name == self.name else None)
        write_stand_in(name, version, self.projects[name], "")

    def unpack(self, archive: bytes, name: str) -> None:
        if sys.version_info < (3, 11):
            self.require("--target=/tmp/toml", f"--python={PYTHON}", "tomli")
            sys.path.append("/tmp/toml")
        project.unpack(archive, SOURCES / name)

    def add_local(self, name: str, folder: Path) -> None:
        """Adds one of the archive's projects, and those that it takes from there."""
        source = self.projects[name] = project.read(folder, self.order["script"] if name == self.name else None)
        given = self.order["version"] if name == self.name else source.version
        # A local version label keeps an index's package of the same name from being taken instead.
        version = (given if re.fullmatch(r"\d+(\.\d+)*", given) else "0") + "+local"
        write_stand_in(name, version, source, "")
        self.constraints.append(f"{name}=={version}")
        for needed in source.required_names() if self.order["member"] is not None else []:
            place = locks.own_folder(needed, SOURCES / self.name, folder, self.lockfile is not None)
            if place and needed not in self.projects:
                self.add_local(needed, place)

    def install(self) -> str:
        """Returns the hash of what was installed, for a published package."""
        wanted = self.name + self.order["extras"]
        if self.order["archive"]:
            self.unpack(Path(self.order["archive"]).read_bytes(), self.name)
            root = SOURCES / self.name
            self.lockfile = locks.find(root) if self.order["locked"] and self.order["member"] is not None else None
            self.constraints += locks.constraints(root / self.lockfile) if self.lockfile else []
            self.add_local(self.name, root / (self.order["member"] or ""))
            self.resolve(wanted)
            locked = locks.locked(root / self.lockfile) if self.lockfile else {}
            for name, dist in installed().items():
                if pinned := locked.get((name, dist.version)):
                    pinned.check(name, self.sdist_hashes.get(name), self.indexes)
            return ""
        self.offer_sdists(self.name, even_beside_wheels=False)
        self.resolve(wanted + self.order["version"])
        dist = installed()[self.name]
        found = [file for file in index.files(self.indexes, self.name) if file.version == dist.version]
        if self.order["slack_seconds"] is not None:
            released = index.releases(found).get(dist.version)
            if not released:
                raise Refusal("the index gives no release date; give --as-of a date instead")
            self.cutoff = released + timedelta(seconds=self.order["slack_seconds"])
            self.resolve(f"{wanted}=={dist.version}")
            dist = installed()[self.name]
        return next((f"sha256-{file.sha256}" for file in found if file.sha256 and is_source_of(file, dist)), "")

    def builds(self) -> list[dict[str, Any]]:
        """Installs what each build needs, and says how to run it. The package's own comes last."""
        names = [name for name in installed() if name in self.projects and self.projects[name].is_package]
        builds = []
        for name in sorted(names, key=lambda name: (name == self.name, name)):
            source = self.projects[name]
            make_environment(BUILDERS / name)
            if source.build_requires:
                self.require(f"--python={BUILDERS / name}", "--", *source.build_requires)
            builds.append(
                {
                    "package": name,
                    "folder": str(source.folder),
                    "environment": str(BUILDERS / name),
                    "backend": source.backend,
                    "backend_path": source.backend_path,
                }
            )
        return builds

    def describe(self) -> dict[str, Any]:
        STAND_INS.mkdir(exist_ok=True)
        integrity = self.install()
        builds = self.builds()
        dists = installed()
        root = dists.pop(self.name)
        return {
            "version": root.version,
            "integrity": integrity,
            "python": str(PYTHON),
            "site": str(SITE),
            "lockfile": self.lockfile,
            "source": str(self.projects[self.name].folder) if self.name in self.projects else None,
            "scripts": {each.name: each.module for each in root.entry_points if each.group == "console_scripts"},
            "modules": sorted(file.parts[0] for file in root.files or [] if file.parts[1:] == ("__main__.py",)),
            "dependencies": [[name, dist.version, contents_digest(dist)] for name, dist in dists.items()],
            "trust_stores": sorted(str(path) for path in SITE.glob("*/cacert.pem")),
            "builds": builds,
        }


def uv_refusal(result: subprocess.CompletedProcess[str], lockfile: str | None = None) -> Refusal:
    sys.stderr.write(result.stderr)
    if lockfile:
        return Refusal(f"uv cannot install it from its {lockfile}; lock it again or, {locks.OWN_INDEX}")
    return Refusal("uv cannot install it; check the version and --as-of")


def make_environment(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["uv", "venv", "--quiet", f"--python={PYTHON}", str(folder)], check=True)


def installed() -> dict[str, importlib.metadata.Distribution]:
    dists = map(importlib.metadata.Distribution.at, sorted(SITE.glob("*.dist-info")))
    return {normalise(dist.name): dist for dist in dists}


def is_stand_in(dist: importlib.metadata.Distribution) -> bool:
    return STAND_IN_MARK in (dist.read_text("WHEEL") or "")


def is_source_of(file: File, dist: importlib.metadata.Distribution) -> bool:
    if is_stand_in(dist) or not file.is_wheel:
        return is_stand_in(dist) and not file.is_wheel
    offered = [set(part.split(".")) for part in file.name.removesuffix(".whl").split("-")[-3:]]
    tags = re.findall(r"(?m)^Tag: (\S+)", dist.read_text("WHEEL") or "")
    return any(all(set(part.split(".")) <= parts for part, parts in zip(tag.split("-"), offered)) for tag in tags)


def contents_digest(dist: importlib.metadata.Distribution) -> str:
    lines = (dist.read_text("RECORD") or "").splitlines()
    own = sorted(line for line in lines if ".dist-info/" not in line and not line.startswith("../"))
    return hashlib.sha256("\n".join(own).encode()).hexdigest()


def stand_in_path(name: str, version: str) -> Path:
    return STAND_INS / f"{name.replace('-', '_')}-{version}-py3-none-any.whl"


def write_stand_in(name: str, version: str, source: Project, requires_python: str) -> None:
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    fields += [f"Requires-Python: {requires_python}"] if requires_python else []
    fields += [f"Provides-Extra: {extra}" for extra in source.extras]
    fields += [f"Requires-Dist: {requirement}" for requirement in source.requires]
    contents = {
        "METADATA": fields,
        "WHEEL": ["Wheel-Version: 1.0", STAND_IN_MARK, "Root-Is-Purelib: true", "Tag: py3-none-any"],
        "entry_points.txt": ["[console_scripts]", *(f"{script} = {to}" for script, to in source.scripts.items())],
    }
    folder = f"{name.replace('-', '_')}-{version}.dist-info"
    contents["RECORD"] = [f"{folder}/{file},," for file in [*contents, "RECORD"]]
    with zipfile.ZipFile(stand_in_path(name, version), "w") as wheel:
        for file, lines in contents.items():
            wheel.writestr(f"{folder}/{file}", "\n".join(lines) + "\n")


def answer(order: dict[str, Any]) -> object:
    if order["job"] == "releases":
        found = index.releases([file for file in index.files(order["indexes"], order["name"]) if not file.yanked])
        return [{"version": version, "published": time and time.isoformat()} for version, time in found.items()]
    return Fetch(order).describe()


if __name__ == "__main__":
    try:
        print(json.dumps({"Ok": answer(json.loads(sys.argv[1]))}))
    except Refusal as refusal:
        print(json.dumps({"Err": str(refusal)}))
