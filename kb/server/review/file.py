"""The user's file of judgements is read and added to here, so that no verdict is ever lost."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from kb.build import layout
from kb.query.spreadsheets import safe_cell
from kb.server.review.appending import BARE, FIELDS, KNOWN, REQUIRED, with_rows
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.reading.judgements import RANDOM, WITHDRAWN, Judgement, read_judgements
from relext_core.reading.lookup_tables import read_lookup_table

type Key = tuple[str, ...]
_OF_THE_BASE = layout.BUILDS, layout.SHARDS, layout.MODELS, layout.CURRENT, layout.MANIFEST


class Contents(NamedTuple):
    """This is what the file said at one moment."""

    data: bytes
    standing: dict[Key, Judgement]  # in the file's order
    draws: dict[str, set[Key]]  # the standing verdicts on facts drawn at random, by `drawn_from`


def _contents(path: str, data: bytes) -> Contents:
    standing = {one.key: one for one in read_judgements(path)}
    as_written = {Judgement(*map(safe_cell, one)).key: key for key, one in standing.items()}
    draws: dict[str, set[Key]] = {}
    table = read_lookup_table(path, KNOWN, FIELDS, REQUIRED, BARE, may_be_empty=True)
    for *cells, drawn_from in zip(*table.to_pydict().values(), strict=True):
        one = Judgement(*(cell or "" for cell in cells))
        if one.sample == RANDOM and (key := as_written.get(one.key)):
            draws.setdefault(drawn_from or "", set()).add(key)
    return Contents(data, standing, draws)


def _write(file: FileIO, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]
    os.fsync(file.fileno())


def _sync_folder(path: str) -> None:
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


class JudgementFile:
    """This is a local table of judgements, which other servers and its owner may change too."""

    def __init__(self, path: str, base_folder: str) -> None:
        if not storage.is_local(path):
            raise RelextError(f"--review needs a local file, not {storage.shown(path)}.")
        self.path = storage.absolute(path)
        self.name, real = storage.shown(self.path), Path(self.path).resolve()
        if storage.is_local(base_folder) and any(
            real.is_relative_to(Path(base_folder, name).resolve()) for name in _OF_THE_BASE
        ):
            raise RelextError(
                f"{self.name} is among the knowledge base's own files, which builds replace. "
                "Give --review a file elsewhere."
            )
        if real.exists() and not real.is_file():
            raise RelextError(f"{self.name} is not a file. Give --review one, as verdicts.csv.")
        self._known = Contents(b"", {}, {})
        if not self.read().data:
            self.append([])

    @contextmanager
    def _locked(self, *, writing: bool) -> Iterator[FileIO]:
        import fcntl

        while True:
            with FileIO(self.path, "a+" if writing else "r") as file:
                fcntl.flock(file, fcntl.LOCK_EX if writing else fcntl.LOCK_SH)
                # Whoever held the lock may have put a new file in this one's place.
                if os.path.samestat(os.fstat(file.fileno()), os.stat(self.path)):
                    yield file
                    return

    def _read(self, file: FileIO) -> Contents:
        file.seek(0)
        if (data := file.readall()) != (known := self._known).data:
            if storage.compression_of(data):
                raise RelextError(f"{self.name} is compressed. Unpack it to add verdicts.")
            self._known = known = _contents(self.path, data)
        return known

    def read(self) -> Contents:
        """Return what the file says now. That is the same object for as long as it is unchanged."""
        try:
            with self._locked(writing=False) as file:
                return self._read(file)
        except FileNotFoundError:
            return Contents(b"", {}, {})
        except OSError as error:
            raise RelextError(f"Cannot read {self.name}: {error.strerror}.") from None

    def _rehearsed(self, before: Contents, rows: Sequence[Judgement], data: bytes) -> Contents:
        """Return what `data` says, if a build would read it as the old verdicts and the new."""
        expected = {key: one.verdict for key, one in before.standing.items()}
        expected |= {one.key: one.verdict for one in rows}
        with tempfile.TemporaryDirectory() as folder:
            (draft := Path(folder, "draft.csv")).write_bytes(data)
            try:
                after = _contents(str(draft), data)
            except RelextError:
                after = None
        if after is None or {key: one.verdict for key, one in after.standing.items()} != {
            key: verdict for key, verdict in expected.items() if verdict != WITHDRAWN
        }:
            raise RelextError(
                f"{self.name} would not read back as it should with this row. "
                "Check it for a quote that is not closed, or a second header."
            )
        return after

    def _replace(self, data: bytes) -> None:
        real = os.path.realpath(self.path)
        number, draft = tempfile.mkstemp(".tmp", ".judgements.", os.path.dirname(real))
        try:
            with FileIO(number, "w") as file:
                shutil.copymode(real, draft)
                _write(file, data)
            os.replace(draft, real)
        finally:
            Path(draft).unlink(missing_ok=True)
        _sync_folder(real)

    def append(self, rows: Sequence[Judgement], drawn_from: str = "") -> None:
        """Add verdicts, and return once they are on the disk. A damaged file is left alone."""
        cells = [one._asdict() | {"drawn_from": drawn_from} for one in rows]
        try:
            with self._locked(writing=True) as file:
                before = self._read(file)
                data = with_rows(before.data, cells, "\t" if self.path.endswith(".tsv") else ",")
                after = self._rehearsed(before, rows, data)
                if data.startswith(before.data):
                    try:
                        _write(file, data[len(before.data) :])
                    except OSError:  # half a row would damage the file
                        file.truncate(len(before.data))
                        raise
                    if not before.data:
                        _sync_folder(os.path.realpath(self.path))
                else:
                    self._replace(data)
                self._known = after
        except OSError as error:
            raise RelextError(f"Cannot write {self.name}: {error.strerror}.") from None
