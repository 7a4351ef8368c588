"""These are the only errors that users are meant to see."""


class RelextError(ValueError):
    """The user can fix this problem. The message names the cause and the fix."""


class ColumnsError(RelextError):
    """A table's columns are unclear, and --columns would say which is which."""


class StoreError(RelextError):
    """A disk or a store failed or refused, which says nothing of a file's content."""


class DamagedError(RelextError):
    """A file is not what its name or its first bytes say, so that reading it again cannot help."""


def missing_extra(purpose: str, extra: str) -> RelextError:
    """Return an error that gives the command to install an optional dependency."""
    return RelextError(
        f'{purpose} needs the "{extra}" extra. In a checkout, run: pip install ".[{extra}]"'
    )
