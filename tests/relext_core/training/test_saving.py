"""A training that is killed while it saves."""

import contextlib
import itertools
import shutil

import pytest
from support import BORN, EXAMPLE, small_teaching, train

from relext_core import load_model, storage
from relext_core.models.stored import load, save
from relext_core.training import trainers as training

SENTENCES = [BORN.format("Ada", "Oslo")]


class Killed(BaseException):
    pass


@contextlib.contextmanager
def killed_at(step, monkeypatch):
    steps = itertools.count()

    def dying(function):
        def run(*arguments):
            if next(steps) == step:
                raise Killed
            return function(*arguments)

        return run

    with monkeypatch.context() as patched:
        for name in ("writing", "move", "remove", "remove_folder"):
            patched.setattr(storage, name, dying(getattr(storage, name)))
        yield


def test_in_a_bucket_it_leaves_the_old_model_or_the_new(s3_bucket, model_folder, taught_folder, monkeypatch):  # fmt: skip
    models, folder = [load(one) for one in (model_folder, taught_folder)], f"{s3_bucket}/model"
    seen = set()
    for step in range(13):
        save(models[0], folder)
        with contextlib.suppress(Killed), killed_at(step, monkeypatch):
            save(models[1], folder)
        seen.add([model.card for model in models].index(load(folder).card))
    assert seen == {0, 1}


def test_either_model_keeps_its_teacher(taught_folder, encoder, tmp_path, monkeypatch):
    def answers(folder):
        return [
            load_model(folder, escalate=share).predict(SENTENCES).to_pylist() for share in (0, 1)
        ]

    def again(folder):
        with small_teaching(teacher_epochs=1):
            train(EXAMPLE / "train.tsv", folder, vectors=encoder, seed=1)

    start, trained, learn = shutil.copytree(taught_folder, tmp_path / "start"), [], training.train

    def stop(*arguments):
        trained.append(learn(*arguments))
        raise Killed

    monkeypatch.setattr(training, "train", stop)
    with pytest.raises(Killed):
        again(start)
    monkeypatch.setattr(training, "train", lambda *_: trained[0])
    again(finished := shutil.copytree(start, tmp_path / "finished"))
    expected, seen = [answers(taught_folder), answers(finished)], []
    for step in itertools.count():
        with contextlib.suppress(Killed), killed_at(step, monkeypatch):
            again(folder := shutil.copytree(start, tmp_path / str(step)))
            break
        seen.append(expected.index(answers(tmp_path / str(step))))
    assert (seen == sorted(seen), set(seen)) == (True, {0, 1})
    assert sorted(path.name for path in folder.iterdir()) == ["held_out.safetensors", "model.json", "teacher", "vocabulary.json", "weights.safetensors"]  # fmt: skip
