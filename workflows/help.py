"""Help lists a request's options once each, in the group of the class that declares them."""

import argparse
import inspect
from dataclasses import MISSING, Field, fields
from typing import Any

from relext_core.request import Request, flag_of, groups_of, type_of


def described(option: Field[Any]) -> str:
    """Return an option's help, with its default if it has one to speak of."""
    has_default = option.default and option.default is not MISSING
    return option.metadata["help"] + (f" Default: {option.default}." if has_default else "")


def help_text(usage: str, about: str, request: type, *, without: str = "") -> str:
    """Return the help of a command whose options are a request's, apart from one."""
    parser = argparse.ArgumentParser(usage=usage, description=about, add_help=False)
    left = {one.name: one for one in fields(request) if one.name != without}
    for options in sorted(groups_of(request), key=lambda one: one is Request):
        group = parser.add_argument_group(description=options.__doc__)
        for option in (left.pop(name) for name in inspect.get_annotations(options) if name in left):
            kind = type_of(option)
            value: Any = (
                {"action": "store_true"}
                if kind is bool
                else {"metavar": "TEXT" if kind is str else "N"}
            )
            group.add_argument(
                flag_of(option.name), help=described(option).replace("%", "%%"), **value
            )
    return parser.format_help()
