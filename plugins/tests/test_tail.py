"""A transcript is read while its host writes it."""

from contemplator.hosts.plugins.tail import Tail


def test_each_whole_row_is_given_once_and_a_torn_one_when_it_is_finished(tmp_path):
    file = tmp_path / "session.jsonl"
    tail = Tail(file)
    assert tail.read() == []
    file.write_bytes(b'{"uuid": "a"}\nnot JSON\n{"uuid": "b", "text": "\xc3')
    assert tail.read("a") == [{"uuid": "a"}]
    with file.open("ab") as growing:
        growing.write(b'\xa9"}\n')
    assert tail.read("b") == [{"uuid": "b", "text": "é"}]
    assert tail.read() == []


def test_a_file_that_was_rewritten_is_read_from_its_start(tmp_path):
    file = tmp_path / "session.jsonl"
    file.write_text('{"uuid": "a"}\n{"uuid": "taken back"}\n')
    tail = Tail(file)
    tail.read()
    file.write_text('{"uuid": "a"}\n{"uuid": "c"}\n')
    assert [row["uuid"] for row in tail.read()] == ["a", "c"]
