"""Run builds on Google Cloud Dataflow."""

import re
import uuid
from functools import cached_property
from typing import Any

from pipelines.beam_internals import active_dataflow_jobs
from pipelines.runners import Places, Service
from relext_core import storage
from relext_core.errors import RelextError, missing_extra

_NEEDED = {"project": "[a-z][a-z0-9:.-]*[a-z0-9]", "region": "[a-z]+(-[a-z]+)+[0-9]+"}
_EXAMPLE = '--beam-args="--project=my-project --region=us-central1"'


class Dataflow(Service):
    """This runner submits a build to Dataflow, whose workers reach only remote storage."""

    name, title = "DataflowRunner", "Dataflow"

    @cached_property
    def _client(self) -> Any:
        from apache_beam.runners.dataflow.internal.apiclient import DataflowApplicationClient

        return DataflowApplicationClient(self.given)

    def _active_jobs(self) -> Any:
        return active_dataflow_jobs(self._client, self.option("project"), self.option("region"))

    @property
    def has_own_workers(self) -> bool:
        return bool(self.option("sdk_container_image"))

    def require_reachable(self, flag: str, location: str) -> None:
        if storage.is_local(location):
            raise RelextError(
                f"Dataflow's workers cannot reach {flag} {storage.shown(location)}. "
                "Use gs:// or s3://."
            )

    def _default_temp(self, out: str) -> str:
        """Return a place for temporary files. With none, Beam would make a bucket of its own."""
        return self.option("staging_location") or storage.join(out, ".dataflow")

    def defaults(self, out: str, shards: int = 1) -> list[str]:
        return [f"--temp_location={self._default_temp(out)}"]

    def check(self, places: Places) -> None:
        super().check(places)
        for name, form in _NEEDED.items():
            if not re.fullmatch(form, value := self.option(name) or ""):
                fault = f'"{value}" is not the id of a {name}' if value else f"it needs --{name}"
                raise RelextError(f"Cannot run on Dataflow: {fault}. Pass, as in: {_EXAMPLE}")
        temp = self.option("temp_location") or self._default_temp(places.out)
        folders = {temp, self.option("staging_location") or temp}
        if not all(re.fullmatch("gs://[^/]+(/.*)?", folder) for folder in folders):
            raise RelextError(
                "Dataflow keeps its own files on gs://. Put --temp_location=gs://BUCKET/tmp in "
                "--beam-args, and no --staging_location elsewhere."
            )
        try:
            from google.cloud import dataflow  # type: ignore[attr-defined,unused-ignore]  # noqa: F401
        except ImportError:
            raise missing_extra("Dataflow", "gcp") from None
        for folder in folders:
            storage.write_bytes(storage.join(folder, name := f".{uuid.uuid4().hex}"), b"")
            storage.remove(folder, [name])
        self.pipeline(self.options(self.defaults(places.out)))  # Beam's own checks
        try:
            self._active_jobs()
        except Exception as error:  # those of the API, of credentials and of the network
            raise RelextError(
                f"Dataflow refuses project {self.option('project')} in region "
                f"{self.option('region')}: {self.masked(error)}"
            ) from None

    def describe(self, result: Any, job: str) -> str:
        path = f"{self.option('region')}/{result.job_id()}?project={self.option('project')}"
        return f"Submitted the job {job}: https://console.cloud.google.com/dataflow/jobs/{path}"

    def cancel(self, result: Any, job: str) -> None:
        if result is None:
            for found in [one for one in self._active_jobs() if one.name == job]:
                self._client.modify_job_state(found.id, "JOB_STATE_CANCELLED")
        elif not result.is_in_terminal_state():
            result.cancel()
