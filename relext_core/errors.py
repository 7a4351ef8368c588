"""The one error that users are meant to see."""


class RelextError(ValueError):
    """A problem that the user can fix. The message names the cause and the fix."""


class ColumnsError(RelextError):
    """A table's columns are unclear, and --columns would say which is which."""


def missing_extra(purpose: str, extra: str) -> RelextError:
    return RelextError(
        f'{purpose} needs the "{extra}" extra. In a checkout, run: pip install ".[{extra}]"'
    )
