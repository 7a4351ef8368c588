"""Luigi's defaults, changed to suit a command that people run by hand."""

import logging
import re
import sys
from dataclasses import fields
from typing import Any

import luigi
from luigi.retcodes import retcode

from relext_core.errors import RelextError


def _parameter(name: str, default: Any, description: str) -> Any:
    kind: Any = {
        str: luigi.Parameter,
        int: luigi.IntParameter,
        float: luigi.FloatParameter,
        bool: luigi.BoolParameter,
    }[type(default)]

    class Explained(kind):
        def parse(self, text: str) -> Any:
            try:
                return super().parse(text)
            except ValueError:
                flag = name.replace("_", "-")
                sys.exit(f'Error: --{flag} takes a value like {default}, not "{text}".')

    return (kind if kind is luigi.Parameter else Explained)(
        default=default, description=description
    )


def parameters_of(*option_classes: type) -> Any:
    """A mixin with a parameter for each option."""
    parameters = {
        field.name: _parameter(field.name, field.default, field.metadata["help"])
        for options in option_classes
        for field in fields(options)
    }
    return type("Parameters", (), parameters)


def _names_a_scheduler() -> bool:
    config = luigi.configuration.get_config()
    keys = [
        f"{start}scheduler-{end}" for start in ("", "default-") for end in ("host", "port", "url")
    ]
    configured = any(
        config.has_option("core", k) or config.has_option("core", k.replace("-", "_")) for k in keys
    )
    return configured or any(re.match("--scheduler-[hpu]", word) for word in sys.argv)


def _is_unexpected(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], RelextError))


def _quiet_interrupt(kind: type[BaseException], *rest: Any) -> None:
    if issubclass(kind, KeyboardInterrupt):
        print(
            "Interrupted. Finished work is kept; run the command again to go on.", file=sys.stderr
        )
    else:
        sys.__excepthook__(kind, *rest)


def set_defaults() -> None:
    """Only a parameter's default changes, so the user's flags and configuration still win."""
    core = luigi.interface.core
    core.local_scheduler._default = not _names_a_scheduler()
    core.log_level._default = "WARNING"
    for name in ("task_failed", "missing_data", "scheduling_error", "not_run", "already_running"):
        getattr(retcode, name)._default = 1
    logging.getLogger("luigi-interface").addFilter(_is_unexpected)
    if sys.excepthook is sys.__excepthook__ and "luigi" in sys.argv[0]:
        sys.excepthook = _quiet_interrupt
