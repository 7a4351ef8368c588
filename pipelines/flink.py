"""Builds on a Flink cluster, through Beam's job server."""

import shutil
from functools import cached_property
from typing import Any

import requests

from pipelines.runners import Places, Service
from relext_core import storage
from relext_core.errors import RelextError

_EMBEDDED = "[auto]", "[local]"


class Flink(Service):
    name, title = "FlinkRunner", "Flink"

    @cached_property
    def _master(self) -> str:
        """The URL of the cluster's REST API, if it was named."""
        master = self.option("flink_master").strip().rstrip("/")
        return "" if master in _EMBEDDED else master if "://" in master else f"http://{master}"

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
        return (
            self.option("environment_type") or ("" if self._master else "LOOPBACK")
        ) == "LOOPBACK"

    @property
    def has_own_workers(self) -> bool:
        names = "environment_config", "environment_options", "sdk_container_image"
        return any(map(self.option, names))

    def require_reachable(self, flag: str, location: str) -> None:
        if storage.is_local(location):
            raise RelextError(
                f"Flink's workers cannot reach {flag} {storage.shown(location)}. Use s3:// or "
                "gs://, or if they all mount it, write "
                f"{storage.SHARED}{storage.shown(storage.absolute(location))}"
            )

    def check(self, places: Places) -> None:
        super().check(places)
        if self._master:
            self._ask("GET", "overview")
        java = self.option("job_server_java_launcher")
        starts_java = not (self.option("job_endpoint") or self.option("flink_submit_uber_jar"))
        if starts_java and not shutil.which(java):
            raise RelextError(f"Beam's job server for Flink needs {java}, which is not installed.")

    def defaults(self, out: str) -> list[str]:
        # By default, one lost task manager would fail the job, and one slot would run all of it.
        flags = ["--number_of_execution_retries=3", "--execution_retry_delay=5000"]
        if self._master and (slots := self._ask("GET", "overview").get("slots-available")):
            flags.append(f"--parallelism={slots}")
        return flags

    def describe(self, result: Any, job: str) -> str:
        return f"Submitted the job {job} to {storage.shown(self._master) or 'Flink'}."

    def cancel(self, result: Any, job: str) -> None:
        if not self._master:
            if result:
                result.cancel()
            return
        # Not through the job server, which a terminal's Ctrl-C has ended too.
        for one in self._ask("GET", "jobs/overview")["jobs"]:
            if one["name"] == job and one["state"] not in ("FINISHED", "FAILED", "CANCELED"):
                self._ask("PATCH", f"jobs/{one['jid']}?mode=cancel")
