from types import SimpleNamespace

from relext_core import console


def test_the_time_left_of_a_resumed_task_counts_only_new_work(monkeypatch, capsys):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with console.Terminal().task("Training", 100) as advance:
        for clock.now, done in [(0.1, 25), (0.2, 50), (60.2, 60)]:
            advance(done, "")
    assert capsys.readouterr().err == "Training: 60%, 240 s left\n"
