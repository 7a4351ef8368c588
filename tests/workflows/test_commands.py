"""The commands as users run them, each in its own process."""

import json
import os
import shlex
import signal
import subprocess

import forked
import pytest
from servers import free_port, wait_for
from support import BIN, BORN, EXAMPLE, start_build

from relext_core import storage

BUILD = "luigi --module workflows BuildKB"


@pytest.fixture
def run(tmp_path, hasty, monkeypatch):
    monkeypatch.setenv("PYTHONUTF8", "1")

    def run(command, status=0, is_new=False):
        program, *arguments = shlex.split(command)
        words = [BIN / program, *arguments]
        if is_new or program == "python":
            done = subprocess.run(words, cwd=tmp_path, capture_output=True, encoding="utf-8")
        else:
            done = forked.run(words, tmp_path)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.mark.downloads
def test_the_example_builds_from_anywhere_and_only_once(run, tmp_path):
    said = run(BUILD, is_new=True).stderr
    assert "Trained" in said
    assert "WARNING" not in said
    assert "born_in" in run(said[said.index("relext query") :].replace("LIMIT 10", "")).stdout
    stamps = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.json")}
    assert "up to date" in run(BUILD).stderr
    assert stamps == {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.json")}
    assert "Trained" not in run(BUILD + " --min-confidence 0.8").stderr
    assert json.loads((tmp_path / "out/manifest.json").read_text())["min_confidence"] == 0.8


def test_a_model_without_none_needs_assume_related(run, write):
    write(
        "text,label\n" + "".join(f"<e1>a{n}</e1> r{n % 2} <e2>b</e2>,r{n % 2}\n" for n in range(8)),
        "t.csv",
    )
    training = "luigi --module workflows TrainModel --train t.csv --out m --vectors corpus"
    assert "Trained 2 relations" in run(training).stderr
    assert run(training).stderr == ""
    for model in ("--model m", "--train t.csv"):
        assert "--assume-related" in run(f"{BUILD} {model} --corpus t.csv", 1).stderr
    assert (
        "8 facts"
        in run(f"{BUILD} --model m --corpus t.csv --assume-related --min-confidence 0").stderr
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--corpus 'none/*.txt'", "No file matches none/*.txt"),
        ("--corpus bad.txt", "Every row of bad.txt was rejected"),
        ("--corpus plain.txt --entities none.csv", "neither a file nor"),
        ("--min-confidence 50", "from 0 to 1"),
        ("--min-confidence 0,5", 'takes a value like 0.5, not "0,5"'),
        ("--base-iri 'not an iri'", "absolute IRI"),
        ("--runner spark", "Choose from: local, flink, dataflow"),
        ("--runner dataflow", "workers cannot reach"),
        ("--runner flink --corpus bad.txt", "if they all mount it, write file:///"),
        ("--runner flink --corpus file:///c --out file:///kb", "--flink_master="),
        ("--corpus s3://key:hunter2@b/c", "credentials for s3://b/c in the environment"),
    ],
)
def test_a_failure_is_one_message_and_a_non_zero_exit(run, write, model_folder, arguments, message):
    write("<e1>a", "bad.txt")
    write("Plain text.", "plain.txt")
    said = run(f"{BUILD} --model {model_folder} {arguments}", 1).stderr
    assert message in said
    assert len(said.splitlines()) == 1


def test_the_users_luigi_settings_win(run, write):
    write("[retcode]\ntask_failed=7\n", "luigi.cfg")
    assert "INFO" in run(f"{BUILD} --model nowhere --log-level INFO", 7).stderr


def test_predict_prints_what_the_api_gives(run, write, model, model_folder):
    lines = [BORN.format('Zoë "Z\\" \0', "Oslo"), "<e1>broken", "<e1>a</e1> and <e2>b</e2>"]
    write("\n".join(lines), "in.txt")
    done = run(f"relext predict {model_folder} in.txt")
    rows = model.predict(lines, skip_bad=True).to_pylist()
    assert list(map(json.loads, done.stdout.splitlines())) == [
        row | {"source": "in.txt", "line": line} for row, line in zip(rows, (1, 3), strict=True)
    ]
    assert "in.txt, line 2" in done.stderr


def test_predicting_imports_neither_torch_nor_beam(run, model_folder):
    script = (
        f"import sys, relext_core; relext_core.load_model({model_folder!r}).predict(['<e1>a</e1> <e2>b</e2>']);"
        "print({'torch', 'apache_beam', 'gensim'} & set(sys.modules))"
    )
    assert run(f"python -c {shlex.quote(script)}").stdout == "set()\n"


def test_check_and_evaluate(run, write, model_folder):
    write(
        'text,label\n"<e1 type=""Drug"">a</e1> <e2>b</e2>",R\n<e1>a</e1> <e2>b</e2>,r \n<e1>a,r\n<e2>a,r',
        "t.csv",
    )
    found = json.loads(run("relext check t.csv --json --vectors corpus").stdout)
    assert [found[key] for key in ("format", "pairs", "rejected", "labels")] == [
        "csv",
        2,
        2,
        {"R": 2},
    ]
    assert (found["unknown_types"], found["problems"][0]["count"]) == (["DRUG"], 2)
    assert "t.csv, line 4" in run("relext check t.csv --vectors corpus").stdout
    scores = json.loads(run(f"relext evaluate {model_folder} {EXAMPLE}/train.tsv --json").stdout)
    assert (
        f"{scores['macro_f1']:.2f}"
        in run(f"relext evaluate {model_folder} {EXAMPLE}/train.tsv").stdout
    )
    assert "is not a knowledge base" in run("relext query . 'ASK {}'", 1).stderr


def test_the_example_never_replaces_a_real_base(run, write, model_folder):
    write(BORN.format("Ada", "Oslo"), "mine.txt")
    run(f"{BUILD} --model {model_folder} --corpus mine.txt")
    assert "was built from mine.txt" in run(f"{BUILD} --model {model_folder} --corpus ''", 1).stderr


def test_the_summary_says_when_no_relation_was_found(run, write, model_folder):
    write('<e1 type="LOC">Oslo</e1> and <e2 type="LOC">Rome</e2> are cities.', "c.txt")
    said = run(f"{BUILD} --model {model_folder} --corpus c.txt").stderr
    assert "with no facts: no relation was found" in said


def test_every_command_works_in_a_bucket_and_keeps_no_secret(run, bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    data, model = f"{bucket}/train.tsv", f"{bucket}/model"
    storage.write_bytes(data, b"\n".join((EXAMPLE / "train.tsv").read_bytes().split(b"\n")[:150]))
    expected = {
        f"relext check {data} --vectors corpus": "149",
        f"relext train {data} --out {model} --vectors corpus": "Trained",
        f"relext evaluate {model} {data} --report {bucket}/report": "born_in",
        f"relext predict {model} {data}": '"confidence"',
        f"{BUILD} --model {model} --corpus {data} --out {bucket}/kb --log-level DEBUG "
        "--beam-args=--s3_secret_access_key=hunter2": "Built",
        f"relext query {bucket}/kb 'ASK {{ ?s rel:born_in ?o }}'": "true",
    }
    for command, part in expected.items():
        done = run(command)
        assert part in done.stdout + done.stderr
        assert "hunter2" not in done.stdout + done.stderr
    files = storage.sizes_under(bucket.url)
    assert "report/index.html" in files
    assert not any(b"hunter2" in storage.read_bytes(f"{bucket}/{name}") for name in files)


def test_the_usual_mistakes_are_one_line(run, write, model_folder, tmp_path, monkeypatch):
    write("Satz,subject,object,label\na likes b,a,b,r\na saw b,a,b,none", "t.csv")
    write(BORN.format("Ada", "Oslo"), "c.txt")
    write("Plain text.", "plain.txt")
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    for name in ("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "empty"))
    for command, message in {
        "luigi --module workflows BuildKb": "No task BuildKb. Those of relext are: BuildKB",
        f"{BUILD} --train t.csv --corpus plain.txt --columns text=Satz": "--train-columns",
        "relext predict wikdata c.txt": "general and wikidata",
        "relext predict wikidata c.txt": "Cannot download sentence-transformers",
    }.items():
        (line,) = run(command, 1).stderr.splitlines()
        assert message in line


def test_an_update_says_what_it_kept_and_current_can_be_queried(run, write, model_folder):
    for name, kept in (("a", False), ("b", True)):
        write(BORN.format(name, "Oslo"), f"corpus/{name}.txt")
        said = run(f"{BUILD} --model {model_folder} --corpus corpus").stderr
        assert ("results for 1 of the corpus's 2 parts" in said) == kept
    assert run("relext query out/current 'ASK { ?s rel:born_in ?o }'").stdout == "true\n"


def test_ctrl_c_while_classifying_is_one_line(write, model_folder, tmp_path):
    corpus = write((BORN.format("Ada", "Oslo") + "\n") * 500_000)
    for number in range(8):
        os.link(corpus, tmp_path / f"{number}.txt")
    process = start_build(tmp_path / "?.txt", model_folder, tmp_path / "kb")
    wait_for(lambda: (tmp_path / "kb/shards").exists(), 120)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].splitlines() == [
        "Interrupted. Finished work is kept; run the command again to go on."
    ]


def test_importing_changes_nothing_for_other_tasks(run, write, monkeypatch, tmp_path):
    write(
        "import luigi, luigi.retcodes, workflows\nclass Mine(luigi.Task): pass\nworkflows.BuildKB\n"
        "print(luigi.interface.core().local_scheduler, luigi.retcodes.retcode().task_failed)",
        "mine.py",
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), os.pathsep)
    for command in ("python mine.py", "luigi --module mine Mine --help"):
        assert run(command).stdout.startswith("False 0\n")


def test_an_output_named_kb_does_not_hide_the_package(run, write, model_folder):
    write(BORN.format("Ada", "Oslo"), "c.txt")
    run(f"{BUILD} --model {model_folder} --corpus c.txt --out kb")
    assert run("""python -c "import kb; print(len(kb.open('kb').facts()))" """).stdout == "1\n"
    assert "Freed" in run("relext clean kb").stderr


def test_forgotten_verdicts_and_a_misnamed_relation_are_pointed_out(run, write, model_folder):
    write(f"{BORN.format('Ada', 'Oslo')}\n{BORN.format('Bo', 'Rome')}", "c.txt")
    write("Ada,born_in,Oslo,wrong", "verdicts.csv")
    write("relation,property\nborn_in,P19", "relations.csv")
    build = f"relext build --model {model_folder} --corpus c.txt --relations relations.csv"
    assert "The last build" not in run(f"{build} --judgements verdicts.csv").stderr
    assert "The last build applied 1 judgement, and this one none" in run(build).stderr
    assert "write wdt:P19." in run("relext query out 'ASK { ?s rel:born_in ?o }'").stderr
