"""A corpus that changed, or vanished, between two builds."""

import errno
import json
import os
import shutil

import pytest
from support import BORN, EXAMPLE, Remarks, build, contents, read, run_build, start_build

import kb
from kb.build import cleanup, publish
from kb.build.corpus_listing import count_gone
from relext_core import RelextError
from relext_core.storage import fingerprints
from relext_core.storage.inputs import input_files


@pytest.fixture
def corpus(write, tmp_path):
    for name in ("a/1", "a/2", "a/3", "a/4", "b/c/5", "b/c/6"):
        write(BORN.format(f"Ada{name[-1]}", "Oslo"), f"corpus/{name}.txt")
    return tmp_path / "corpus"


@pytest.fixture
def gone(corpus, model_folder, tmp_path):
    manifest = build(corpus, model_folder, out := str(tmp_path / "kb")).manifest
    return lambda pattern=corpus: count_gone(str(pattern), input_files(str(pattern)), out, manifest, allow=False)  # fmt: skip


def names(pattern):
    return [os.path.relpath(file.path) for file in input_files(pattern)]


def test_an_emptied_folder_is_refused_until_it_is_allowed(corpus, model_folder, tmp_path):
    before = contents(build(corpus, model_folder, out := tmp_path / "kb"))
    shutil.rmtree(corpus / "b/c")
    refused = run_build(corpus, model_folder, out)
    said = refused.stderr
    assert (refused.returncode, f"left in {corpus}/b:" in said, "--allow-missing" in said) == (1, True, True)  # fmt: skip
    assert contents(kb.open(out)) == before
    said = run_build(corpus, model_folder, out, "--allow-missing").stderr
    assert "Gone since the last build: 2 files." in said
    assert "up to date" in run_build(corpus, model_folder, out).stderr


def test_half_may_go_and_more_only_if_it_is_replaced(corpus, gone, write):
    for name in ("a/1", "a/2", "a/3"):
        (corpus / f"{name}.txt").unlink()
    assert gone() == 3
    write("", "corpus/b/c/5.txt")
    with pytest.raises(RelextError, match="Over half of the corpus is gone"):
        gone()
    write((BORN.format("Ada0", "Oslo") + "\n") * 4, "corpus/a/joined.txt")
    assert gone() == 4


def test_a_moved_folder_and_a_narrower_corpus_are_no_accident(corpus, gone):
    assert gone(corpus / "a/1*") == 5
    (corpus / "b").rename(corpus / "renamed")
    assert gone() == 0
    assert gone(corpus.rename(corpus.with_name("moved"))) == 0


def test_a_build_without_a_listing_is_protected_too(corpus, gone, tmp_path):
    (tmp_path / "kb/current/corpus.json").unlink()
    shutil.rmtree(corpus / "b")
    with pytest.raises(RelextError, match="No file is left in"):
        gone(f"{corpus}/**/*.txt")


@pytest.mark.parametrize("pattern", ["corpus", "corpus/*", "corpus/**/*.txt"])
def test_a_dangling_link_and_an_unreadable_folder_are_named(corpus, monkeypatch, pattern):
    monkeypatch.chdir(corpus.parent)
    (corpus / "disk").symlink_to("/not/mounted")
    with pytest.raises(RelextError, match="corpus/disk: it links to /not/mounted"):
        names(pattern)
    assert len(names("corpus/a/*")) == 4
    (corpus / "disk").unlink()
    scandir = os.scandir

    def guarded(path):  # permissions would not stop root
        if path.endswith("b/c/"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    with pytest.raises(RelextError, match="corpus/b/c/: Permission denied"):
        names(pattern)


@pytest.mark.parametrize("pattern", ["c", "c/*", "c/**", "c/**/*.txt"])
def test_links_give_each_file_once_under_its_own_name(write, tmp_path, monkeypatch, pattern):
    monkeypatch.chdir(tmp_path)
    for name in ("c/2024/a.txt", "other/b.txt"):
        write("x", name)
    links = {"c/0latest": "2024", "c/2024/up": "..", "c/2024/top": "/", "c/0.txt": "2024/a.txt", "c/more": "../other"}  # fmt: skip
    for link, target in links.items():
        os.symlink(target, link)
    assert names(pattern) == ["c/2024/a.txt", "c/more/b.txt"]


def test_a_change_that_keeps_size_and_time_is_seen(write, model_folder, tmp_path):
    for name in ("Ada", "Bob"):
        os.utime(corpus := write(BORN.format(name, "Oslo")), ns=(1, 1))
        assert build(corpus, model_folder, tmp_path / "kb").facts()["subject"].to_pylist() == [name]


def test_another_version_of_a_spacy_model_is_another_input(write, tmp_path, monkeypatch):
    write("", "site/xx_model/__init__.py")
    monkeypatch.syspath_prepend(tmp_path / "site")
    seen = set()
    for version in ("1.0", "1.1", "1.0"):
        write(json.dumps({"version": version}), "site/xx_model/meta.json")
        seen.add(fingerprints.fingerprint(fingerprints.of_location("xx_model")))
    assert len(seen) == 2


def test_a_folder_without_links_counts_as_complete(corpus, model_folder, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    plans, run = [], publish.build_and_publish
    monkeypatch.setattr(publish, "build_and_publish", lambda *a: plans.append(a[0]) or run(*a))
    with monkeypatch.context() as patched:
        patched.setattr(os, "symlink", refuse)
        assert len(build(corpus, model_folder, tmp_path / "kb").facts()) == 6
        assert publish.is_published(plans[0])
    assert not publish.is_published(plans[0])  # now `current` can be made


def test_cleaning_leaves_what_the_current_build_needs(corpus, model_folder, write, tmp_path):
    out, remarks = tmp_path / "kb", Remarks()
    old, own, named = (shutil.copytree(model_folder, out / "models" / name) for name in ("0" * 20, "1" * 20, "gpu"))  # fmt: skip
    build(corpus, str(own), out).query("ASK {}")
    (corpus / "a/1.txt").unlink()
    before = contents(base := build(corpus, str(own), out))
    notes = write("mine", "kb/notes.txt")
    assert cleanup.clean(str(out), remarks) > 0
    assert os.listdir(out / "builds") == [base.manifest.fingerprint]
    assert {f"shards/{name}" for name in os.listdir(out / "shards")} == set(base.manifest.shards)
    assert list(map(os.path.exists, [old, own, named, notes])) == [False, True, True, True]
    assert "gpu" in remarks.text
    assert contents(kb.open(out)) == before
    with pytest.raises(RelextError, match="is not a knowledge base"):
        cleanup.clean(str(corpus), remarks)


def test_a_new_file_keeps_the_model_of_seed_facts_until_asked(write, word2vec, hasty, tmp_path):
    pairs = read(EXAMPLE / "train.tsv").pairs[:40]
    facts = [f"{one.e1}\t{one.labels[0][0]}\t{one.e2}" for one in pairs if one.labels]
    write("\n".join(["subject\trelation\tobject", *facts[:8]]), "facts.tsv")
    write("\n".join((EXAMPLE / "train.tsv").read_text("utf-8").split("\n")[:41]), "corpus/a.tsv")

    options = "--seed-facts", "facts.tsv", "--vectors", word2vec

    def run(*more):
        return run_build("corpus", "", "kb", *options, *more, cwd=tmp_path).stderr

    assert "Trained" in run()
    write(BORN.format("Zed", "Oslo"), "corpus/b.txt")
    said = run()
    assert ("Trained" in said, "results for 1 of the corpus's 2 parts" in said) == (False, True)
    assert "Trained" in run("--retrain")
    anew = start_build("corpus", "", "kb", *options, cwd=tmp_path)  # with another hash seed
    assert "up to date" in anew.communicate()[1]


def test_a_bracket_in_the_working_folder_hides_no_loss(corpus, model_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(corpus.rename(tmp_path / "corpus [1]"))
    manifest = build("**/*.txt", model_folder, out := str(tmp_path / "kb")).manifest
    shutil.rmtree("b")
    with pytest.raises(RelextError, match="No file is left in"):
        count_gone("**/*.txt", input_files("**/*.txt"), out, manifest, allow=False)


def test_current_is_neither_built_into_nor_cleaned(corpus, model_folder, tmp_path):
    build(corpus, model_folder, out := tmp_path / "kb")
    with pytest.raises(RelextError, match="one build inside a knowledge base"):
        build(corpus, model_folder, out / "current")
    with pytest.raises(RelextError, match="one build inside a knowledge base"):
        cleanup.clean(str(out / "current"), Remarks())
