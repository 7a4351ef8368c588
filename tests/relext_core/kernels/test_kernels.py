"""Kernels that read 32 bytes at a time equal plain Python, and all kernels are cached."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from kb.shuffle.grouping import group
from relext_core.reading.source import count_lines
from relext_core.text import strings

STRETCHES = st.lists(
    st.sampled_from(["\n", "\r", "\r\n", "\x0b", "é", "a" * 31, "b" * 33]), max_size=30
)


@given(STRETCHES)
def test_line_ends_are_found_anywhere_in_a_vector(parts):
    text = "".join(parts)
    assert count_lines(text.encode()) == len(re.findall("\r\n|\r|\n", text))


@given(st.lists(st.tuples(st.integers(0, 120), st.integers(0, 120)).map(sorted), max_size=12))
def test_gathering_copies_each_range_exactly(ranges):
    data, (starts, ends) = bytes(range(120)), np.array(ranges, np.int32).reshape(-1, 2).T
    found = strings.gather(np.frombuffer(data, np.uint8), starts, ends)
    assert found.to_pylist() == [data[start:end].decode() for start, end in ranges]


@given(st.lists(st.integers(0, 9) | st.integers(0, 2**64 - 1), max_size=60))
def test_rows_are_grouped_by_their_keys(keys):
    found, distinct = group(np.array(keys, np.uint64)), list(dict.fromkeys(keys))
    assert found.of_row.tolist() == [distinct.index(key) for key in keys]
    assert [keys[row] for row in found.members] == distinct


@pytest.fixture
def compiles(tmp_path):
    """Whether a new process compiles a kernel, in a copy that has nowhere to write but TMPDIR."""
    package = shutil.copytree(ROOT / "relext_core", tmp_path / "relext_core", ignore=shutil.ignore_patterns("__pycache__", "ready"))  # fmt: skip
    for blocked in (package / "text/__pycache__", tmp_path / "home"):
        blocked.touch()  # permissions would not stop root, but a file in a folder's place does
    (tmp_path / "tmp").mkdir()
    script = (
        "import pyarrow; from relext_core import progress; from relext_core.text import strings;"
        "progress.on_compiling = lambda: print('compiling'); print(strings.hashes(pyarrow.array(['a'])))"
    )
    env = {"HOME": "home", "XDG_CACHE_HOME": "home", "TMPDIR": "tmp"}
    env = (
        os.environ
        | {name: str(tmp_path / folder) for name, folder in env.items()}
        | {"NUMBA_CACHE_DIR": ""}
    )

    def run():
        done = subprocess.run(
            [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        return "compiling" in done.stdout

    return run


def test_a_read_only_install_with_no_home_compiles_once_for_each_version(compiles, tmp_path):
    assert [compiles(), compiles()] == [True, False]
    with (tmp_path / "relext_core/text/words.py").open("a") as steps:
        steps.write("# a later version\n")
    assert compiles()


def test_a_cache_that_others_can_write_is_not_used(compiles, tmp_path):
    (shared := tmp_path / f"tmp/relext-kernels-{os.getuid()}").mkdir()
    shared.chmod(0o777)
    compiles()
    assert not list(shared.iterdir())


@given(st.lists(STRETCHES.map("".join) | st.text(), min_size=1, max_size=3), st.data())
def test_byte_positions_become_code_points(texts, data):
    points = [data.draw(st.integers(0, len(text))) for text in texts]
    positions = np.array([len(text[:at].encode()) for text, at in zip(texts, points, strict=True)])
    assert strings.code_points(pa.array(texts), np.arange(len(texts)), positions).tolist() == points


def test_a_kernel_that_could_not_be_saved_never_runs_as_its_older_self(tmp_path):
    script = (
        "import resource, signal, sys, changed; signal.signal(signal.SIGXFSZ, signal.SIG_IGN);"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2); print(changed.answer())"
    )
    for answer, room in ((1, -1), (2, 2000), (2, -1), (3, -1)):
        source = (
            f"from relext_core.kernels.jit import kernel\n@kernel\ndef answer(): return {answer}\n"
        )
        (tmp_path / "changed.py").write_text(source)
        os.utime(tmp_path / "changed.py", (9, min(answer, 2)))
        said = subprocess.check_output([sys.executable, "-Bc", script, str(room)], cwd=tmp_path)
        assert int(said) == answer
    assert len(list(tmp_path.glob("__pycache__/*"))) == 1
