"""Every command and piece of code in the docs runs, in a folder with the files that it names."""

import csv
import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys

import forked
import pytest
import requests
from support import BIN, EXAMPLE, ROOT, build, read

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# test_extending.py runs the code of the first, and the others have none.
_NOT_RUNNABLE = "architecture.md", "internals.md", "glossary.md"
RUNNABLE = [page for page in PAGES if page.name not in _NOT_RUNNABLE]
COMMAND = re.compile(r"(\w+=\S+ )?(relext|luigi|python|pip|make|docker|gcloud|\.) ")
# What needs a registry, a cloud or Docker. `make` is what runs this test.
NOT_RUN = re.compile(r"pip |python -m spacy download|make |docker |gcloud |\. \.venv")
# The first pages that a user follows get new processes, as does all that needs a shell.
FIRST_PAGES = "README.md", "tutorial.md"
PLAIN = re.compile(r"(relext|luigi) ([\w ./:,=-]|'[^']*')*")
# Stand-ins for what a page takes for granted.
CHANGES = {
    "/shared/": "$PWD/",
    " --device cuda": " --device cpu",
    "optimiser=adamw": "optimiser=adamw,epochs=1,least_steps=1",
    "serve my-kb": "serve my-kb --port 0",
    "serve graph": "serve graph --port 0",
    "--out facts.csv": "--out exported.csv",  # another page's seed facts have that name
    "--corpus articles/ --describe": "--corpus article.txt --describe",
}


def examples_in(page):
    """Shell commands and Python programs, in order."""
    text = page.read_text(encoding="utf-8")
    for found in re.finditer(r"(?ms)^```(\w+)\n(.*?)^```|((?:^ {4}[^\n]*\n)+)", text):
        if found[1] == "python":
            yield "python", found[2]
        elif found[1] == "console":
            yield from (("shell", one) for one in re.findall(r"(?m)^\$ (.*(?:\n .*)*)", found[2]))
        elif found[3]:
            lines = found[3].replace("\\\n", "").splitlines()
            yield from (("shell", line.strip()) for line in lines if COMMAND.match(line.strip()))


@pytest.fixture(scope="module")
def base(model_folder, tmp_path_factory):
    build(EXAMPLE / "corpus.txt", model_folder, out := tmp_path_factory.mktemp("base"))
    return out


@pytest.fixture
def folder(write, tmp_path, base):
    rows = read(EXAMPLE / "train.tsv")
    corpus = (EXAMPLE / "corpus.txt").read_bytes()

    def table(name, header, columns):
        with open(tmp_path / name, "w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t" if name.endswith("tsv") else ",").writerows(
                [*header, *columns]
            )

    labelled = [
        (pair.text, *[pair.e1, pair.e2][:: -1 if turned else 1], label)
        for pair in rows.pairs
        for label, turned in pair.labels or [("none", False)]
    ]
    for name in ("labelled.csv", "test.csv"):
        table(name, [["text", "subject", "object", "relation"]], labelled)
    table("data.csv", [["Satz", "Kopf", "Ziel", "Typ"]], labelled)
    table("no-header.tsv", [], [("a", "b", s, o, label, text) for text, s, o, label in labelled])
    table("names.csv", [["name"]], {(name,) for row in labelled for name in row[1:3]})
    facts = {(s, label, o) for _, s, o, label in labelled if label != "none"}
    table("facts.csv", [["subject", "relation", "object"]], sorted(facts))
    write("".join(f'[ rdfs:label "{s}" ] <urn:x/{label}> "{o}" .\n' for s, label, o in sorted(facts)).join(["@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .\n", ""]), "facts.ttl")  # fmt: skip
    write(
        re.sub("\t.*", "", (EXAMPLE / "train.tsv").read_text("utf-8")).partition("\n")[2],
        "corpus.txt",
    )
    write(corpus, "corpus/a.txt")
    write(gzip.compress(corpus), "corpus/b.txt.gz")
    for name in ("articles.txt", "articles/a.txt"):
        write("\n".join(row[0] for row in labelled), name)
    write("Ada Lovelace was born in London.", "article.txt")
    tables = (
        re.search("(?s)```csv\n(.*?)```", (ROOT / f"docs/{name}.md").read_text("utf-8"))[1]
        for name in ("describe", "review")
    )
    for name, content in zip(("described.csv", "verdicts.csv"), tables, strict=True):
        write(content, name)
    write('#!/bin/sh\nshift\nexec "$@"\n', "bin/ssh")
    (tmp_path / "bin/ssh").chmod(0o755)
    for name in ("benchmarks", "scripts"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name in ("out", "my-kb"):
        shutil.copytree(base, tmp_path / name, symlinks=True)
    return tmp_path


def run_server(command, **settings):
    with subprocess.Popen(
        f"exec {command}", shell=True, stderr=subprocess.PIPE, **settings
    ) as server:
        try:
            assert requests.get(re.search(r"http://\S+/", server.stderr.readline())[0]).ok
        finally:
            server.terminate()


@pytest.mark.downloads
@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_examples_run(page, folder, hasty, request, monkeypatch):
    examples, text = list(examples_in(page)), page.read_text(encoding="utf-8")
    assert examples
    if "spacy download" in text:
        pytest.importorskip("en_core_web_sm")
    bucket = "s3://my-bucket" in text and request.getfixturevalue("s3_bucket").url
    monkeypatch.setenv("PATH", f"{folder}/bin:{BIN}", os.pathsep)
    settings = {"cwd": folder, "text": True}
    programs = set()

    def run(command):
        if PLAIN.fullmatch(command) and page.name not in FIRST_PAGES:
            program, *words = shlex.split(command)
            return forked.run([BIN / program, *words], folder)
        return subprocess.run(command, shell=True, capture_output=True, **settings)

    for language, code in examples:
        if language == "python":
            subprocess.run([sys.executable, "-c", code], check=True, **settings)
            continue
        for old, new in (CHANGES | {"s3://my-bucket": bucket or ""}).items():
            code = code.replace(old, new)
        if found := re.match(r"python (\w+)/(\w+)\.py", code):  # their inputs are gigabytes
            programs.add(found[2])
            continue
        if found := re.match(r"python -m (scripts\S+)", code):
            programs.add(found[1])
            continue
        if re.search("--runner|ReproducePapers|--student", code):  # other tests run these
            helped = run(f"{code} --help")
            flags = set(re.findall(r"--[\w-]+", re.sub('".*"', "", code))) - {
                "--module",
                "--workers",
            }
            assert flags <= set(re.findall(r"--[\w-]+", helped.stdout))
            continue
        if "relext serve" in code:
            run_server(code, **settings)
        elif not NOT_RUN.match(code):
            done = run(code)
            assert done.returncode == 0, f"{code}\n{done.stderr}"
            assert not re.search("Traceback|Warning", done.stderr), done.stderr
    if programs:
        code = f"import sys; sys.path.append('benchmarks'); import {', '.join(programs)}"
        subprocess.run([sys.executable, "-c", code], check=True, **settings)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(
        r"\]\(([^)#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall("(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [
                re.sub(r"[^\w-]", "", one.lower().replace(" ", "-")) for one in headings
            ]
