import pytest

from benchmarks.dreams.__main__ import main
from tests.support.scripts import agents, dream, note
from tests.support.sessions import pi_file, pi_message


def test_each_report_has_what_the_next_session_would_be_told(models, monkeypatch, tmp_path, capsys):
    observer = models.add(agents())
    dreamer = models.add(agents(dreamer=dream(lambda request: [note(request, "Never", request.last[-10:])])))
    monkeypatch.setenv("CONTEMPLATOR_API_BASE", models.url)
    files = [
        str(
            pi_file(
                tmp_path / f"{name}.jsonl", [pi_message("a", None, "user", f"Never use {name}.")], id=name
            )
        )
        for name in ("pipenv", "poetry")
    ]
    main([*files, "--model", observer.name, "--dreamer-model", dreamer.name, "--timeout", "60"])
    _, first, second = capsys.readouterr().out.split("# After session")
    told = [report.partition("system prompt gets")[2] for report in (first, second)]
    assert [("pipenv" in text, "poetry" in text) for text in told] == [(True, False), (True, True)]
    assert "preference (user)" in told[0]
    assert "The user had asked: Never use pipenv." in told[0]
    assert [{request.role for request in model.requests()} for model in (observer, dreamer)] == [
        {"observer"},
        {"dreamer"},
    ]


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_another_hosts_file_is_dreamt(models, monkeypatch, capsys, data, host):
    rule = "Leave the billing export alone."
    model = models.add(agents(dreamer=dream(lambda request: [note(request, "Do not edit sales.csv", rule)])))
    monkeypatch.setenv("CONTEMPLATOR_API_BASE", models.url)
    [sample] = (data / "hosts" / host / "compaction").glob("*.jsonl")
    main([str(sample), "--model", model.name, "--timeout", "60"])
    assert f"preference (user): {rule}" in capsys.readouterr().out.partition("system prompt gets")[2]
