"""Each of these fails when a release of Beam changes an inside that relext relies on."""

import ipaddress
import subprocess
import sys
import zipfile
from unittest import mock

import psutil
import pytest
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.portability.flink_uber_jar_job_server import FlinkBeamJob
from apache_beam.transforms import userstate

from pipelines.beam_internals import (
    PipelineOptions,
    beam,
    is_interruption,
    loopback_only,
    remembering_signatures,
)


def test_beam_is_imported_without_torch():
    script = "import sys, pipelines.graph; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_an_interrupted_step_is_known():
    def interrupt(_):
        raise KeyboardInterrupt

    pipeline = beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner"]))
    _ = pipeline | beam.Create([1]) | beam.Map(interrupt)
    with pytest.raises(RuntimeError) as raised:
        pipeline.run()
    assert is_interruption(raised.value)


def test_a_step_s_methods_are_inspected_once():
    class Counting(beam.DoFn):
        def process(self, element, count=beam.DoFn.StateParam(userstate.BagStateSpec("n", beam.coders.VarIntCoder()))):  # noqa: B008  # fmt: skip
            yield element

    with remembering_signatures():
        assert userstate.is_stateful_dofn(Counting())
        with mock.patch("inspect.signature", side_effect=AssertionError):
            assert userstate.is_stateful_dofn(Counting())
        assert not userstate.is_stateful_dofn(beam.DoFn())


def test_a_flink_job_is_packed_on_loopback(tmp_path):
    def listening():
        return {one.laddr for one in psutil.Process().net_connections() if one.status == "LISTEN"}

    zipfile.ZipFile(jar := tmp_path / "beam.jar", "w").close()
    job, before = (
        FlinkBeamJob("", jar, "id", "name", beam_runner_api_pb2.Pipeline(), None),
        listening(),
    )
    with loopback_only():
        job.prepare()
    addresses = [ipaddress.ip_address(one.ip) for one in listening() - before]
    job._artifact_staging_server.stop(0)
    assert {address.is_loopback for address in addresses} == {True}
