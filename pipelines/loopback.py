"""Keeps the servers that Beam starts here on loopback. Its own listen on every interface."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc


class _LoopbackGrpc:
    """Stands in for the module `grpc`, because Beam has no option for the address."""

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
