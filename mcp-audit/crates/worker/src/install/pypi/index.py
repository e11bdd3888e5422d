"""A package's files in a simple index (PEP 503 and PEP 691)."""

from __future__ import annotations

import html.parser
import json
import re
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from datetime import datetime, timezone

ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
SECONDS_LIMIT = 180
SDIST_ENDINGS = (".tar.gz", ".tgz", ".tar.bz2", ".zip")


class Refusal(Exception):
    """Why the package cannot be installed, and what to do about it."""


@dataclass(frozen=True)
class File:
    name: str
    url: str
    sha256: str
    uploaded: datetime | None
    requires_python: str
    yanked: bool

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")

    @property
    def version(self) -> str:
        if self.is_wheel:
            return self.name.split("-")[1]
        return re.sub(r"\.(tar\.\w+|tgz|zip)$", "", self.name).rpartition("-")[2]


def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text[:19]).replace(tzinfo=timezone.utc) if text else None


def download(url: str, accept: str = "*/*") -> bytes:
    with urllib.request.urlopen(
        urllib.request.Request(url, headers={"Accept": accept}), timeout=SECONDS_LIMIT
    ) as reply:
        return bytes(reply.read())


class Links(html.parser.HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.page = page
        self.files: list[File] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        found = {name: value or "" for name, value in attrs}
        if tag == "a" and "href" in found:
            url, fragment = urllib.parse.urldefrag(urllib.parse.urljoin(self.page, found["href"]))
            name = urllib.parse.unquote(urllib.parse.urlsplit(url).path.rpartition("/")[2])
            digest = fragment.partition("sha256=")[2]
            uploaded = moment(found.get("data-upload-time"))
            python = found.get("data-requires-python", "")
            self.files.append(File(name, url, digest, uploaded, python, "data-yanked" in found))


def parse(page: str, text: str) -> list[File]:
    if not text.lstrip().startswith("{"):
        links = Links(page)
        links.feed(text)
        return links.files
    return [
        File(
            name=each["filename"],
            url=urllib.parse.urljoin(page, each["url"]),
            sha256=each["hashes"].get("sha256", ""),
            uploaded=moment(each.get("upload-time")),
            requires_python=each.get("requires-python") or "",
            yanked=bool(each.get("yanked")),
        )
        for each in json.loads(text)["files"]
    ]


def files(indexes: list[str], name: str) -> list[File]:
    """From the first index that knows the name, as uv takes them."""
    for index in indexes:
        page = f"{index}{normalise(name)}/"
        try:
            found = parse(page, download(page, ACCEPT).decode())
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise Refusal(f"the index answered {error.code} for {name}") from error
        else:
            return [file for file in found if file.is_wheel or file.name.endswith(SDIST_ENDINGS)]
    raise Refusal(f"the index has no package {name}; check the name")


def releases(found: list[File]) -> dict[str, datetime | None]:
    """Each version and when its first file came, oldest first."""
    first: dict[str, datetime | None] = {}
    for file in sorted(found, key=lambda file: file.uploaded.timestamp() if file.uploaded else 0):
        first.setdefault(file.version, file.uploaded)
    return first
