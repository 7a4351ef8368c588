import json

import pytest
from servers import serving
from support import Remarks

from pipelines.flink import Flink
from pipelines.runners import Runner, Service


@pytest.mark.parametrize(
    "flags",
    [
        "--s3_secret_access_key=hunter2",
        "--s3-secret-access-key hunter2",
        "--environment_options=process_variables=AWS_SECRET_ACCESS_KEY=hunter2",
        """--environment_config='{"env": {"AWS_SESSION_TOKEN": "hunter2", "A": "b"}}'""",
    ],
)
def test_secrets_of_beam_args_are_masked(flags):
    assert Runner(f"{flags} --job_name=mine").masked("mine: hunter2") == "mine: ***"


def test_a_job_that_is_out_of_touch_is_said_to_be_running():
    class Unreachable(Service):
        def run(self):
            raise OSError("no route")

        def cancel(self, result, job):
            self.run()

    service, remarks = Unreachable(""), Remarks()
    with pytest.raises(OSError, match="no route"):
        service._submit(service, "job-1", remarks)
    assert "job-1 may still run" in remarks.text


@pytest.mark.parametrize(("free", "total", "shards", "expected"), [(3, 8, 99, 3), (0, 8, 99, 8), (0, 0, 99, 16), (0, 0, 5, 5)])  # fmt: skip
def test_flink_s_parallelism_never_needs_a_free_slot(free, total, shards, expected):
    overview = json.dumps({"slots-available": free, "slots-total": total}).encode()
    with serving(lambda *_: (200, {}, overview)) as port:
        flags = Flink(f"--flink_master=127.0.0.1:{port}").defaults("out", shards)
    assert f"--parallelism={expected}" in flags
