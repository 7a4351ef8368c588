"""One rule says what a folder or a glob covers, for local files and for object stores."""

import glob
import os
from collections import deque
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

type Rests = frozenset[tuple[str, ...]]  # what is left of a pattern, in each way that it can match

_EVERYTHING = ("**", "*")


def is_visible(name: str) -> bool:
    """Return False for .DS_Store, .git and the like, and for what Spark and fsck leave."""
    return not name.startswith(".") and name not in ("_SUCCESS", "lost+found")


def split(pattern: str, *, literal: bool = False) -> tuple[str, Rests]:
    """Return the folder that a pattern starts in, with its slash, and the rest of the pattern."""
    parts = pattern.rstrip("/").split("/")
    magic = (at for at, part in enumerate(parts) if not literal and glob.has_magic(part))
    at = next(magic, len(parts))
    rest = tuple(filter(None, parts[at:]))
    if rest[-1:] == ("**",):
        rest += ("*",)
    return "".join(f"{part}/" for part in parts[:at]), frozenset([rest or _EVERYTHING])


def step(rests: Rests, name: str) -> tuple[bool, Rests]:
    """Return whether a file of this name matches, and what is left for a folder of this name."""
    left: set[tuple[str, ...]] = set()
    for rest in rests:
        while rest[0] == "**":
            if is_visible(name):
                left.add(rest)
            rest = rest[1:]
        if fnmatchcase(name, rest[0]) and (is_visible(name) or rest[0].startswith(".")):
            left.add(rest[1:])
    return () in left and is_visible(name), frozenset(rest or _EVERYTHING for rest in left)


def covers(start: tuple[str, Rests], path: str) -> bool:
    """Return whether a split pattern names this file or a folder above it."""
    root, rests = start
    matches = False
    for name in path.removeprefix(root).split("/") if path.startswith(root) else ():
        matches, rests = step(rests, name)
    return matches


def local_paths(pattern: str, on_broken: Callable[[str, OSError], None]) -> Iterator[str]:
    """Yield each file once, under its own name if links lead to it too."""
    root, rests = split(pattern, literal=os.path.isdir(pattern))
    if not os.path.isdir(root or "."):
        return
    # Links wait at the back, so that all that can be reached without one comes first.
    waiting = deque([(root, os.path.realpath(root or "."), rests)])
    linked_files: list[tuple[str, str]] = []
    seen: set[object] = set()
    while waiting:
        folder, real, rests = waiting.popleft()
        if (real, rests) in seen:
            continue
        seen.add((real, rests))
        try:
            entries = sorted(os.scandir(folder or "."), key=lambda entry: entry.name)
        except OSError as error:
            on_broken(folder, error)
            continue
        for entry in entries:
            matches, left = step(rests, entry.name)
            path, target = folder + entry.name, os.path.join(real, entry.name)
            if not left:
                continue
            if entry.is_symlink():
                try:
                    target = os.path.realpath(path, strict=True)
                except OSError as error:
                    on_broken(path, error)
                    continue
                if not entry.is_dir():
                    if matches:
                        linked_files.append((path, target))
                elif os.path.commonpath([real, target]) != target:  # or it leads round in a circle
                    waiting.append((f"{path}/", target, left))
            elif entry.is_dir():
                waiting.appendleft((f"{path}/", target, left))
            elif matches and target not in seen:
                seen.add(target)
                yield path
    for path, target in linked_files:
        if target not in seen:
            seen.add(target)
            yield path
