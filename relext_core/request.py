"""A request is all the options of one job. Python, the command and Luigi all read its class."""

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, field, fields, is_dataclass, replace
from numbers import Integral, Real
from typing import Any

from relext_core.errors import RelextError
from relext_core.progress import Reporter
from relext_core.settings import ReadOptions, TrainOptions, option

type Location = str | os.PathLike[str]

_ACCEPTED: dict[type, Any] = {str: str, bool: bool, int: Integral, float: Real}


def type_of(option: Field[Any]) -> type:
    """Return what an option's values are on a command line: str, bool, int or float."""
    return str if option.default is MISSING else type(option.default)


def flag_of(name: str) -> str:
    """Return an option's flag. Luigi has no arguments by position, so `file` is --train there."""
    return "--train" if name == "file" else f"--{name.replace('_', '-')}"


def groups_of(request: type) -> list[type]:
    """Return a request's class and the classes of options that it inherits."""
    return [one for one in request.__mro__ if is_dataclass(one)]


@dataclass(frozen=True, kw_only=True)
class Request(ReadOptions, TrainOptions):
    """These tell the training data from the corpus, and say where and how quietly to work."""

    train_format: str = option("", "--format for the training data alone.")
    train_columns: str = option("", "--columns for the training data alone.")
    corpus_format: str = option("", "--format for the corpus and --transfer alone.")
    corpus_columns: str = option("", "--columns for the corpus and --transfer alone.")
    train_on: str = option(
        "",
        "A command to train through, such as 'ssh gpu1' or 'srun --gpus=1'.",
        significant=False,
        secret=True,
    )
    quiet: bool = option(False, "Show no progress and no remarks.", significant=False)

    def __post_init__(self) -> None:
        for one in fields(self):
            value, wanted = getattr(self, one.name), type_of(one)
            value = os.fspath(value) if isinstance(value, os.PathLike) else value
            if not isinstance(value, _ACCEPTED[wanted]):
                given = type(value).__name__
                raise RelextError(
                    f"{one.name} takes a value of type {wanted.__name__}, not {given}."
                )
            object.__setattr__(self, one.name, wanted(value))
        for group in groups_of(type(self)):
            if not issubclass(group, Request):
                self.part(group)  # which checks its own

    def part[T](self, group: type[T]) -> T:
        """Return the options of one of the classes that this one inherits."""
        return group(**{one.name: getattr(self, one.name) for one in fields(group)})  # type: ignore[arg-type]

    def reading(self, role: str) -> ReadOptions:
        """Return how the input `train` or `corpus` is read."""
        names = "format", "columns"
        own = {name: getattr(self, f"{role}_{name}") or getattr(self, name) for name in names}
        return replace(self.part(ReadOptions), **own)

    @property
    def reporter(self) -> Reporter:
        """Return the reporter that progress and remarks go to."""
        from relext_core.console import Terminal

        return Reporter() if self.quiet else Terminal()


@dataclass(frozen=True, kw_only=True)
class TrainRequest(Request):
    """These say what to train on, and where the model goes."""

    file: Location = field(
        kw_only=False,
        metadata=option("", "Labelled sentences: a file, folder, glob or URL.").metadata,
    )
    out: Location = option(MISSING, "The model's folder.")
    corpus: Location = option("", "More text for --vectors corpus.")


def takes[**P, T, R](request: Callable[P, T]) -> Callable[[Callable[[T], R]], Callable[P, R]]:
    """Give a function of a request the signature of the request's class, for editors too."""

    def decorate(function: Callable[[T], R]) -> Callable[P, R]:
        @functools.wraps(function)
        def call(*arguments: P.args, **options: P.kwargs) -> R:
            return function(request(*arguments, **options))

        returns = inspect.signature(function).return_annotation
        call.__signature__ = inspect.signature(request).replace(return_annotation=returns)  # type: ignore[attr-defined]
        return call

    return decorate
