"""This is all that relext needs of Beam's insides. Its tests fail when a release changes one."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import MethodType
from typing import Any

import grpc

__all__ = ["ModelHandler", "PipelineOptions", "RunInference", "beam"]

# RunInference's optional GPU manager imports torch, which takes seconds and half a gigabyte.
# Beam treats its ImportError as "not installed" and tries again if the manager is asked for.
_MANAGER = "apache_beam.ml.inference.model_manager"
_blocked = sys.modules.setdefault(_MANAGER, None) is None  # type: ignore[arg-type]
# Beam warns on import about cloud libraries that are missing.
_level = logging.root.manager.disable
logging.disable(logging.WARNING)
try:
    import apache_beam as beam
    from apache_beam.ml.inference.base import ModelHandler, RunInference
    from apache_beam.options.pipeline_options import PipelineOptions
finally:
    logging.disable(_level)
    if _blocked:
        del sys.modules[_MANAGER]


class _LoopbackGrpc:
    """This stands in for the module `grpc`, because Beam has no option for the address."""

    def __getattr__(self, name: str) -> Any:
        return getattr(grpc, name)

    def server(self, *arguments: Any, **options: Any) -> Any:
        server = grpc.server(*arguments, **options)
        listen = server.add_insecure_port
        server.add_insecure_port = lambda address: listen(f"localhost:{address.rpartition(':')[2]}")
        return server


@contextmanager
def loopback_only() -> Iterator[None]:
    """Confine the server that packs a Flink job's files. It asks for no password."""
    from apache_beam.runners.portability import abstract_job_service

    abstract_job_service.grpc = _LoopbackGrpc()
    try:
        yield
    finally:
        abstract_job_service.grpc = grpc


@contextmanager
def not_interactive() -> Iterator[None]:
    """Hide IPython from Beam, which would import its DataFrame API and fail on a new pandas."""
    module = beam.pipeline
    before = module.alter_label_if_ipython, module.is_in_ipython
    module.alter_label_if_ipython = module.is_in_ipython = lambda *_: False
    try:
        yield
    finally:
        module.alter_label_if_ipython, module.is_in_ipython = before


_arguments_of = beam.transforms.core.get_function_args_defaults


@lru_cache(maxsize=1024)
def _method_arguments(function: Any) -> tuple[list[str], list[Any]]:
    return _arguments_of(MethodType(function, object()))


def _remembered_arguments(function: Any) -> tuple[list[str], list[Any]]:
    if not isinstance(function, MethodType):
        return _arguments_of(function)
    names, defaults = _method_arguments(function.__func__)
    return names.copy(), defaults.copy()


@contextmanager
def remembering_signatures() -> Iterator[None]:
    """Spare Beam from inspecting every method of every step again: a third of a small build."""
    beam.transforms.core.get_function_args_defaults = _remembered_arguments
    try:
        yield
    finally:
        beam.transforms.core.get_function_args_defaults = _arguments_of


def is_interruption(error: RuntimeError) -> bool:
    """Return whether this is a step's KeyboardInterrupt, of which Beam keeps only the name."""
    return str(error).startswith("KeyboardInterrupt")


def active_dataflow_jobs(client: Any, project: str, region: str) -> Any:
    """List a project's running jobs. Beam's own search by name never ends if there is none."""
    request = {"project_id": project, "location": region, "filter": "ACTIVE"}
    return client._jobs_client.list_jobs(request, timeout=60)
