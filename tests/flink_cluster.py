"""A Flink session cluster on loopback: a job manager, and task managers with Beam worker pools."""

import contextlib
import os
import subprocess
import zipfile
from pathlib import Path

import psutil
import requests
from servers import free_port, wait_for

_OPENS = [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.util", "java.lang", "java.net", "java.nio", "java.util.concurrent", "java.util.concurrent.atomic", "sun.nio.ch")]  # fmt: skip
# Short runs start faster with only the first compiler.
_JAVA = ["-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", *_OPENS]
# Beam's own command for this listens on every interface. Task managers give their workers the same
# ids, so each connection gets a pool of its own, as each machine would have.
_POOL = """
import collections, sys, grpc
from concurrent.futures import ThreadPoolExecutor
from apache_beam.portability.api import beam_fn_api_pb2_grpc as api
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer as Pool
pools = collections.defaultdict(lambda: Pool(use_process=True))
class Pools:
    def __getattr__(self, name):
        return lambda request, context: getattr(pools[context.peer()], name)(request, context)
server = grpc.server(ThreadPoolExecutor())
api.add_BeamFnExternalWorkerPoolServicer_to_server(Pools(), server)
server.add_insecure_port(f"127.0.0.1:{sys.argv[1]}")
server.start()
server.wait_for_termination()
"""


class Cluster(contextlib.ExitStack):
    def __init__(self, home, folder, env):
        """`home` is what `make test-flink` fetched."""
        super().__init__()
        self._home, self._folder = Path(home).resolve(), Path(folder)
        self._env = env | {"PATH": f"{self._home}/worker/bin:{env['PATH']}"}
        self._rest, self._pool, self._started = free_port(), free_port(), 0
        self.task_managers = []
        settings = {
            **dict.fromkeys(["jobmanager.rpc.address", "jobmanager.bind-host", "taskmanager.host"], "127.0.0.1"),
            **dict.fromkeys(["taskmanager.bind-host", "rest.address", "rest.bind-address"], "127.0.0.1"),
            "jobmanager.rpc.port": free_port(),
            "rest.port": self._rest,
            "io.tmp.dirs": folder,
            "web.tmpdir": folder,
            "heartbeat.interval": "2 s",
            "taskmanager.numberOfTaskSlots": 1,
            "taskmanager.cpu.cores": 1,
            "taskmanager.memory.task.heap.size": "512m",
            "taskmanager.memory.task.off-heap.size": "0",
            "taskmanager.memory.framework.heap.size": "128m",
            "taskmanager.memory.framework.off-heap.size": "128m",
            "taskmanager.memory.managed.size": "256m",
            "taskmanager.memory.jvm-metaspace.size": "256m",
            **{f"taskmanager.memory.{part}.{end}": "256m" for part in ("network", "jvm-overhead") for end in ("min", "max")},
        }  # fmt: skip
        lines = [f"{name}: {value}\n" for name, value in settings.items()]
        (self._folder / "config.yaml").write_text("".join(lines))

    def _start(self, *command):
        self._started += 1
        log = self.enter_context((self._folder / f"{self._started}.log").open("wb"))
        process = subprocess.Popen(command, stdout=log, stderr=log, env=self._env, cwd=self._folder)
        self.callback(self._end, process)
        return process

    @staticmethod
    def _end(process):
        if process.poll() is None:
            for one in [*psutil.Process(process.pid).children(recursive=True), process]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    one.kill()
            process.wait()

    def _flink(self, entry):
        path = ":".join(str(jar) for jar in self._home.glob("lib/*") if jar.name[:5] != "beam-")
        return self._start("java", *_JAVA, f"-Djava.io.tmpdir={self._folder}", "-cp", path, f"org.apache.flink.runtime.{entry}", "--configDir", self._folder)  # fmt: skip

    def start(self):
        self._flink("entrypoint.StandaloneSessionClusterEntrypoint")
        self._start("python", "-c", _POOL, str(self._pool))
        self.fill()

    def fill(self):
        """Start task managers until there are two."""
        self.task_managers = [one for one in self.task_managers if one.poll() is None]
        while len(self.task_managers) < 2:
            self.task_managers.append(self._flink("taskexecutor.TaskManagerRunner"))
        wait_for(lambda: self.ask("overview")["slots-available"] == 2, 180)

    def ask(self, path):
        return requests.get(f"http://127.0.0.1:{self._rest}/{path}", timeout=30).json()

    def last_job(self):
        return max(self.ask("jobs/overview")["jobs"], key=lambda job: job["start-time"])

    def _job_server_jar(self):
        """In place of Beam's own, which also holds the libraries that this cluster has."""
        with zipfile.ZipFile(path := self._folder / "job-server.jar", "w") as jar:
            jar.writestr("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\n")
            for inner in self._home.glob("lib/beam-*"):
                jar.write(inner, f"lib/{inner.name}")
        return path

    def command(self, corpus, model, out, *more):
        """BuildKB, from an install whose Beam matches the cluster's."""
        flags = [
            f"--flink_master=127.0.0.1:{self._rest}",
            f"--flink_job_server_jar={self._job_server_jar()}",
            "--environment_type=EXTERNAL",
            f"--environment_config=localhost:{self._pool}",
        ]
        return [
            self._home / "driver/bin/luigi", "--module", "workflows", "BuildKB", "--runner", "flink",
            "--corpus", corpus, "--model", model, "--out", out, f"--beam-args={' '.join(flags)}", *more,
        ]  # fmt: skip


def install_worker(home, wheel):
    """As the entry point of Beam's image does with the wheel that a job brings."""
    pip = [os.path.join(home, "worker/bin/python"), "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, "--force-reinstall", "--no-deps", wheel], check=True)
    subprocess.run([*pip, wheel], check=True)
