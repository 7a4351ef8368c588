"""Dataflow's REST API, as far as a submitter uses it. It runs the staged graph in a process."""

import json
import os
import subprocess
import sys
import threading
import zipfile
from urllib.parse import urlsplit

from support import ROOT

from relext_core import storage

_WORKER = """
import sys
from pipelines.beam_internals import PipelineOptions
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.environments import EmbeddedPythonEnvironment
import kb
assert kb.__file__.startswith(sys.argv[1]), kb.__file__
graph = beam_runner_api_pb2.Pipeline.FromString(sys.stdin.buffer.read())
for environment in graph.components.environments.values():
    environment.CopyFrom(EmbeddedPythonEnvironment.default().to_runner_api(None))
sys.modules.update(dict.fromkeys(["torch", "luigi", "transformers", "gensim", "workflows"]))
FnApiRunner().run_via_runner_api(graph, PipelineOptions([])).wait_until_finish()
"""


class FakeDataflow:
    def __init__(self, folder):
        self._folder, self.jobs, self.polls, self.packages = folder, [], 0, []
        self.works = True  # or else a job runs until it is cancelled
        self.outages = 0  # polls to answer with a server error
        self.answering = threading.Event()  # cleared, a submission hangs after it is accepted
        self.answering.set()
        self._messages = []

    def _work(self, job):
        for package in job["environment"]["workerPools"][0]["packages"]:
            self.packages.append(package["name"])
            if package["name"].endswith(".whl"):
                url = "gs://" + package["location"].split("/", 1)[1]
                with storage.reading(url) as file, zipfile.ZipFile(file) as wheel:
                    wheel.extractall(self._folder)
        # A kernel's file is named by its source, so this only spares the worker from compiling.
        for kernel in ROOT.glob("[kr]*/**/__pycache__/*.kernel"):
            (copy := self._folder / kernel.relative_to(ROOT)).parent.mkdir(
                parents=True, exist_ok=True
            )
            kernel.copy(copy)
        url = job["environment"]["sdkPipelineOptions"]["options"]["pipelineUrl"]
        done = subprocess.run(
            [sys.executable, "-c", _WORKER, os.fspath(self._folder)],
            input=storage.read_bytes(url), capture_output=True, cwd=self._folder,
        )  # fmt: skip
        if done.returncode:
            said = {"messageText": done.stderr.decode(), "time": "2027-01-01T00:00:00Z"}
            self._messages.append(said | {"messageImportance": "JOB_MESSAGE_ERROR"})
        job["currentState"] = "JOB_STATE_FAILED" if done.returncode else "JOB_STATE_DONE"

    def _answer(self, method, path, body):
        _, _, _, project, _, _, _, *rest = urlsplit(path).path.split("/")
        if project != "my-project":
            return 403, {"error": {"code": 403, "message": "Permission denied on the project."}}
        if not rest and method == "POST":
            job = json.loads(body) | {"id": "job-1", "currentState": "JOB_STATE_RUNNING"}
            self.jobs.append(job)
            if self.works:
                threading.Thread(target=self._work, args=(job,)).start()
            self.answering.wait(120)
            return 200, job
        if not rest:
            return 200, {"jobs": self.jobs}
        if rest[1:]:
            return 200, {"jobMessages": self._messages}
        if method == "PUT":
            self.jobs[-1]["currentState"] = json.loads(body)["requestedState"]
            return 200, self.jobs[-1]
        self.polls += 1
        if self.polls <= self.outages:
            return 503, {"error": {"code": 503, "message": "Try again."}}
        return 200, self.jobs[-1]

    def __call__(self, method, path, headers, body):
        status, content = self._answer(method, path, body)
        return status, {"content-type": "application/json"}, json.dumps(content).encode()
