"""Run builds on a Flink cluster, through its REST API or a job server that the user runs."""

import time
from contextlib import suppress
from functools import cached_property
from typing import Any

import requests

from pipelines.runners import MachineFault, Places, Service
from relext_core import storage
from relext_core.errors import RelextError

_ENDED = "FINISHED", "FAILED", "CANCELED"
_MOST_UNSEEN_SLOTS = 16
_POLL_SECONDS, _MOST_SILENT_POLLS = 1, 300  # a job manager may fail over


class Flink(Service):
    """This runner submits a build to a Flink cluster that is already running."""

    name, title = "FlinkRunner", "Flink"

    @cached_property
    def _master(self) -> str:
        """Return the URL of the cluster's REST API, if it was named."""
        master = self.option("flink_master").strip().rstrip("/")
        if master in ("[auto]", "[local]"):
            return ""
        return master if "://" in master else f"http://{master}"

    def _ask(self, method: str, path: str) -> Any:
        try:
            response = requests.request(method, f"{self._master}/{path}", timeout=20)
            response.raise_for_status()
            return response.json()
        except requests.RequestException as error:
            raise RelextError(
                f"No Flink cluster answers at {storage.shown(self._master)} "
                f"({type(error).__name__}). Check --flink_master in --beam-args."
            ) from None

    @property
    def works_here(self) -> bool:
        return self.option("environment_type") == "LOOPBACK"

    @property
    def has_own_workers(self) -> bool:
        names = "environment_config", "environment_options", "sdk_container_image"
        return any(map(self.option, names))

    def require_reachable(self, flag: str, location: str) -> None:
        if storage.is_local(location) and not location.startswith(storage.SHARED):
            raise RelextError(
                f"Flink's workers cannot reach {flag} {storage.shown(location)}. Use s3:// or "
                "gs://, or if they all mount it, write "
                f"{storage.SHARED}{storage.shown(storage.absolute(location))}"
            )

    def check(self, places: Places) -> None:
        super().check(places)
        if self._master:
            self._ask("GET", "overview")
        elif not self.option("job_endpoint"):
            raise RelextError(
                'Name the Flink cluster, as in: --beam-args="--flink_master=flink.example.org:8081"'
            )

    def defaults(self, out: str, shards: int = 1) -> list[str]:
        # By default one slot would do all the work. A session may start its slots only on demand.
        slots = self._ask("GET", "overview") if self._master else {}
        parallelism = slots.get("slots-available") or slots.get("slots-total")
        # Without the first, Beam starts a job server here that takes jobs from anyone.
        return [
            "--flink_submit_uber_jar",
            f"--parallelism={parallelism or min(shards, _MOST_UNSEEN_SLOTS)}",
        ]

    def describe(self, result: Any, job: str) -> str:
        return f"Submitted the job {job} to {storage.shown(self._master) or 'Flink'}."

    def _find(self, job: str) -> dict[str, Any] | None:
        jobs = self._ask("GET", "jobs/overview")["jobs"]
        return next((one for one in jobs if one["name"] == job), None)

    def wait(self, result: Any, job: str) -> None:
        """Poll the cluster. Beam would ask ever more rarely, and give up at the first failure."""
        if self.option("job_endpoint"):
            super().wait(result, job)
            return
        found, silent = None, 0
        while not found or found["state"] not in _ENDED:
            time.sleep(_POLL_SECONDS)
            found = None
            with suppress(RelextError):
                found = self._find(job)
            if (silent := 0 if found else silent + 1) > _MOST_SILENT_POLLS:
                raise RuntimeError("The cluster has lost it, or no longer answers.")
        if found["state"] == "CANCELED":
            raise RuntimeError("It was cancelled.")
        if found["state"] == "FAILED":
            history = self._ask("GET", f"jobs/{found['jid']}/exceptions")["exceptionHistory"]
            trace = "".join(entry["stacktrace"] for entry in history["entries"][:1])
            # Flink restarts a batch job only where its cluster was configured to.
            raise (RuntimeError if "Traceback (most" in trace else MachineFault)(trace)

    def cancel(self, result: Any, job: str) -> None:
        if self.option("job_endpoint"):
            if result:
                result.cancel()
        elif (found := self._find(job)) and found["state"] not in _ENDED:
            self._ask("PATCH", f"jobs/{found['jid']}?mode=cancel")  # Beam's own asks a wrong URL

    def tidy(self, result: Any) -> None:
        _ = result.state  # on seeing that the job has ended, Beam deletes the jar that it uploaded
