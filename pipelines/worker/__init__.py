"""The running relext is packed as a wheel for remote workers, with no checkout or build tool."""

import base64
import hashlib
import zipfile
from collections.abc import Iterable
from pathlib import Path

import kb
import pipelines
import relext_core
from kb.build.settings import Build
from relext_core.models.card import read_card
from relext_core.models.kinds import ENCODER, KINDS

_CLIENTS = {"s3": "boto3", "gs": "google-cloud-storage>=3.18"}


def requirements(build: Build, locations: Iterable[str]) -> list[str]:
    """Return what this build's workers import besides Beam."""
    needed = Path(__file__).with_name("requirements.txt").read_text(encoding="utf-8").split()
    schemes = {location.partition("://")[0] for location in locations}
    needed += [client for scheme, client in _CLIENTS.items() if scheme in schemes]
    kind = ENCODER if build.using.escalate else read_card(build.model)[0].kind
    return [*needed, *KINDS[kind].libraries]


def _listing(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def write_wheel(folder: str, needed: Iterable[str]) -> str:
    """Pack the workers' code and tables into a wheel that requires `needed`; return its path."""
    files = {}
    for package in (kb, pipelines, relext_core):
        root = Path(package.__path__[0])
        for path in sorted([*root.rglob("*.py"), *root.glob("mentions/*.tsv")]):
            files[path.relative_to(root.parent).as_posix()] = path.read_bytes()
    name = f"relext_kb-0+{hashlib.sha256(b''.join(files.values())).hexdigest()[:12]}w"
    about = ["Metadata-Version: 2.1", "Name: relext-kb", f"Version: {name.partition('-')[2]}"]
    about += [f"Requires-Dist: {one}" for one in needed]
    files[f"{name}.dist-info/METADATA"] = "\n".join([*about, ""]).encode()
    files[f"{name}.dist-info/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: relext\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    record = f"{name}.dist-info/RECORD"
    files[record] = ("".join(_listing(*file) for file in files.items()) + f"{record},,\n").encode()
    wheel = Path(folder, f"{name}-py3-none-any.whl")
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for inner, content in files.items():
            archive.writestr(inner, content)
    return str(wheel)
