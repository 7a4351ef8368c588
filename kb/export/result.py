"""This is what an export returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Export:
    """This names the files that were written, and counts what they hold."""

    paths: list[str]
    facts: int
    nodes: int  # entities, dates and numbers
    command: str | None  # for Neo4j, the shell command that imports the files
