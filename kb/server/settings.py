"""These are the options of `relext serve`."""

from dataclasses import dataclass

from relext_core.errors import RelextError
from relext_core.settings import option

LOOPBACK = "localhost", "127.0.0.1", "::1"


@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    """These say where the server listens, what a query may cost, and where verdicts go."""

    port: int = option(8000, "The port; 0 takes any free one.")
    host: str = option("127.0.0.1", "The address to listen on. The server asks for no password.")
    allow_hosts: str = option(
        "", "More names by which browsers may reach it, as a.example,b.example."
    )
    query_seconds: float = option(30.0, "Stop a query after this time.")
    query_megabytes: int = option(2048, "Stop a query that needs more memory than this.")
    review: str = option("", "Take verdicts on facts and entities, and add them to this CSV file.")

    def __post_init__(self) -> None:
        if self.review and (self.host not in LOOPBACK or self.allow_hosts):
            raise RelextError(
                "--review asks for no password, so it cannot go with --allow-hosts or a --host "
                "that others can reach. To review from another machine, forward the port with ssh."
            )
        if not 0 <= self.port <= 65535:
            raise RelextError(f"--port must be from 0 to 65535, not {self.port}.")
        if not (0 < self.query_seconds <= 86_400 and self.query_megabytes >= 128):
            raise RelextError(
                "--query-seconds must be above 0 and at most 86400, "
                "and --query-megabytes at least 128."
            )
