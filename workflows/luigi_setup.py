"""Luigi's defaults, changed to suit a command that people run by hand."""

import hashlib
import logging
import os
import re
import sys
from dataclasses import fields
from typing import Any

import luigi
from luigi.retcodes import retcode
from luigi.task_register import TaskClassNotFoundException

import workflows
from relext_core import storage
from relext_core.errors import RelextError
from workflows import console
from workflows.process import set_up_process

_hidden: dict[str, str] = {}
_PROGRAM = re.compile(r"(^|[/\\])luigi(\.exe|[/\\]__main__\.py)?$")


class Text(luigi.Parameter):
    """Luigi logs parameters and sends them to its scheduler, so it gets a stand-in for a secret."""

    def __init__(self, description: str, default: str = "", **more: Any) -> None:
        super().__init__(default=default, description=description, **more)

    def shown(self, value: str) -> str:
        return storage.shown(value)

    def serialize(self, value: Any) -> str:
        if (shown := self.shown(value := str(value))) == value:
            return value
        stand_in = f"{shown}#{hashlib.sha256(os.fsencode(value)).hexdigest()[:8]}"
        _hidden[stand_in] = value
        return stand_in

    def parse(self, text: str) -> str:
        return _hidden.get(text, text)


class CommandLine(Text):
    def shown(self, value: str) -> str:
        return value and "..."


class PlainTask(luigi.Task):
    """A fault that the user can fix is one line, with no traceback."""

    def on_failure(self, exception: BaseException) -> str:
        if not isinstance(exception, RelextError):
            return super().on_failure(exception)
        console.fail(str(exception))
        return str(exception)


def _parameter(name: str, default: Any, description: str) -> Any:
    description += f" Default: {default}." if default else ""
    significant = name != "device"  # the same task, on whichever machine
    if isinstance(default, str):
        text = CommandLine if name == "beam_args" else Text
        return text(description, default, significant=significant)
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
                flag = name.replace("_", "-")
                sys.exit(f'Error: --{flag} takes a value like {default}, not "{text}".')

    return Explained(default=default, description=description)


def parameters_of(*option_classes: type, only: tuple[str, ...] = ()) -> Any:
    """A mixin with a parameter for each option."""
    parameters = {
        field.name: _parameter(field.name, field.default, field.metadata["help"])
        for options in option_classes
        for field in fields(options)
        if not only or field.name in only
    }
    return type("Parameters", (), parameters)


def command_of(task: luigi.Task) -> list[str]:
    """What runs a task on its own, whatever scheduler the machine is set up for."""
    words = ["luigi", "--module", "workflows", task.task_family, "--local-scheduler"]
    for name, value in task.param_kwargs.items():
        flag = f"--{name.replace('_', '-')}"
        words += [flag] * value if isinstance(value, bool) else [f"{flag}={value}"]
    return words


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


def _explain(kind: type[BaseException], error: BaseException, trace: Any) -> None:
    if issubclass(kind, KeyboardInterrupt):
        console.say("Interrupted. Finished work is kept; run the command again to go on.")
    elif issubclass(kind, TaskClassNotFoundException):
        cause = str(error).partition(". ")[0]
        console.fail(f"{cause}. Those of relext are: {', '.join(workflows.__all__)}.")
    else:
        sys.__excepthook__(kind, error, trace)


def _runs_our_task() -> bool:
    words = [word.removeprefix("--module=") for word in sys.argv[1:]]
    is_ours = "workflows" in words or not set(words).isdisjoint(workflows.__all__)
    return is_ours and _PROGRAM.search(sys.argv[0]) is not None


def set_defaults() -> None:
    """Change Luigi's defaults if its command runs a task of ours. Flags and luigi.cfg still win."""
    if not _runs_our_task():
        return
    core = luigi.interface.core
    core.local_scheduler._default = not _names_a_scheduler()
    core.log_level._default = "WARNING"
    for name in ("task_failed", "missing_data", "scheduling_error", "not_run", "already_running"):
        getattr(retcode, name)._default = 1
    logging.getLogger("luigi-interface").addFilter(_is_unexpected)
    set_up_process()
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _explain
