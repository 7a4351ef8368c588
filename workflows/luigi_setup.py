"""Luigi's defaults are changed here to suit a command that people run by hand."""

import hashlib
import logging
import os
import re
import sys
from collections.abc import Container, Mapping
from dataclasses import MISSING, Field, fields
from typing import Any

import luigi
from luigi.task_register import TaskClassNotFoundException

import workflows
from relext_core import console, storage
from relext_core.errors import RelextError
from relext_core.request import flag_of
from workflows.help import described, help_text
from workflows.process import set_up_process

_hidden: dict[str, str] = {}
_PROGRAM = re.compile(r"(^|[/\\])luigi(\.exe|[/\\]__main__\.py)?$")


class Text(luigi.Parameter):
    """This parameter hides its secrets, because Luigi logs it and sends it to the scheduler."""

    def __init__(self, description: str, default: str = "", **more: Any) -> None:
        super().__init__(default=default, description=description, **more)

    def shown(self, value: str) -> str:
        """Return a value without its secrets."""
        return storage.shown(value)

    def serialize(self, value: Any) -> str:
        """Return the value, or a stand-in for it if it holds a secret."""
        if (shown := self.shown(value := str(value))) == value:
            return value
        stand_in = f"{shown}#{hashlib.sha256(os.fsencode(value)).hexdigest()[:8]}"
        _hidden[stand_in] = value
        return stand_in

    def parse(self, text: str) -> str:
        """Return the value that a stand-in was made for, or any other text as it is."""
        return _hidden.get(text, text)


class CommandLine(Text):
    """This parameter is hidden whole, because any of its words may be a secret."""

    def shown(self, value: str) -> str:
        return value and "..."


class PlainTask(luigi.Task):
    """This task reports a fault that the user can fix in one line, with no traceback."""

    def options(self, request: type) -> dict[str, Any]:
        """Return the values of a request's keyword options."""
        return {one.name: getattr(self, one.name) for one in fields(request) if one.kw_only}

    def on_failure(self, exception: BaseException) -> str:
        if not isinstance(exception, RelextError):
            return super().on_failure(exception)
        console.fail(str(exception))
        return str(exception)


def _parameter(option: Field[Any]) -> Any:
    default = "" if option.default is MISSING else option.default
    settings = {
        "default": default,
        "description": described(option),
        "significant": option.metadata["significant"],
    }
    if isinstance(default, str):
        return (CommandLine if option.metadata["secret"] else Text)(**settings)
    kind: Any = {
        int: luigi.IntParameter,
        float: luigi.FloatParameter,
        bool: luigi.BoolParameter,
    }[type(default)]

    class Explained(kind):
        def parse(self, text: str) -> Any:
            try:
                return super().parse(text)
            except ValueError:
                flag = flag_of(option.name)
                sys.exit(f'Error: {flag} takes a value like {default}, not "{text}".')

    return Explained(**settings)


def parameters_of(request: type, only: Container[str] = ()) -> Any:
    """Return a mixin with a Luigi parameter for each of a request's options, or for `only` some."""
    chosen = (one for one in fields(request) if not only or one.name in only)
    parameters = {flag_of(one.name)[2:].replace("-", "_"): _parameter(one) for one in chosen}
    return type("Parameters", (), parameters)


def _is_configured(section: str, name: str) -> bool:
    config = luigi.configuration.get_config()
    return any(config.has_option(section, name.replace("_", mark)) for mark in "_-")


def _set_default(section: str, name: str, value: str) -> None:
    if not _is_configured(section, name):
        luigi.configuration.get_config().set(section, name, value)


def _names_a_scheduler() -> bool:
    names = [
        f"{start}scheduler_{end}" for start in ("", "default_") for end in ("host", "port", "url")
    ]
    configured = any(_is_configured("core", name) for name in names)
    return configured or any(re.match("--scheduler-[hpu]", word) for word in sys.argv)


def _is_unexpected(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], RelextError))


def _explain(kind: type[BaseException], error: BaseException, trace: Any) -> None:
    if issubclass(kind, KeyboardInterrupt):
        console.say("Interrupted. Finished work is kept; run the command again to go on.")
    elif issubclass(kind, TaskClassNotFoundException):
        cause = str(error).partition(". ")[0]
        console.fail(f"{cause}. Those of relext are: {', '.join(workflows.TASKS)}.")
    else:
        sys.__excepthook__(kind, error, trace)


def _runs_our_task() -> bool:
    words = [word.removeprefix("--module=") for word in sys.argv[1:]]
    is_ours = "workflows" in words or not set(words).isdisjoint(workflows.TASKS)
    return is_ours and _PROGRAM.search(sys.argv[0]) is not None


def set_defaults(requests: Mapping[str, type]) -> None:
    """Change Luigi's defaults if its command runs a task of ours. Flags and luigi.cfg still win.

    `requests` holds each task's options, for a help that lists them once and not twice.
    """
    if not _runs_our_task():
        return
    for task in requests.keys() & sys.argv if "--help" in sys.argv else ():
        usage = f"luigi --module workflows {task} [OPTIONS]"
        print(help_text(usage, "For Luigi's own options: --help-all.", requests[task]), end="")
        sys.exit()
    if not _names_a_scheduler():
        _set_default("core", "local_scheduler", "true")
    _set_default("core", "log_level", "WARNING")
    for name in ("task_failed", "missing_data", "scheduling_error", "not_run", "already_running"):
        _set_default("retcode", name, "1")
    logging.getLogger("luigi-interface").addFilter(_is_unexpected)
    set_up_process()
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _explain
