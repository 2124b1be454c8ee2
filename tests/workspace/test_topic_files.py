"""The files under .pi/memory, as people and git treat them."""

import shutil

import pytest

from contemplator.workspace.folder import Changed, Folder
from tests.support.git import git as run_git


@pytest.fixture
def project(client, tmp_path):
    (tmp_path / "repo/.pi/memory/topics").mkdir(parents=True)
    project = client.project(tmp_path / "repo")
    project.notes()
    return project


@pytest.fixture
def file(project):
    return project.root / ".pi/memory/topics/lessons.md"


def texts(project):
    return sorted(note.text for note in project.notes())


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def git(project, *arguments):
    return run_git(project.root, *arguments)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_an_existing_file_is_adopted_as_its_author_meant_and_kept_as_it_is(project, file, encoding, caplog):
    lines = [
        "# Lessons", "", "Some prose.", "* [Lesson] Star *(Pinned)*", "+ [LESSON]  Plus {#abc123}",
        "1. **[decision]** Numbered", "More prose.",
        "- No category", "  and wrapped", "- [wibble] Unknown", "```", "- [lesson] An example", "```",
    ]  # fmt: skip
    file.write_bytes("\r\n".join(lines).encode(encoding))
    found = {note.text: (note.category, note.pinned) for note in project.notes()}
    assert found == {
        "Star": ("lesson", True), "Plus": ("lesson", False), "Numbered": ("decision", False),
        "No category and wrapped": ("lesson", False),
    }  # fmt: skip
    assert "lessons.md, line 10, is kept but not used" in caplog.text
    project.remember("[lesson] Ours")
    assert file.read_bytes().decode(encoding).split("\r\n")[:14] == [
        *lines[:9],
        "- [lesson] Ours",
        *lines[9:],
    ]


def test_additions_changes_pins_and_deletions_come_back(project, file):
    for text in ("Keep this one", "Reword this long sentence", "Pin me", "Delete me"):
        project.remember(text, "lesson")
    edit(file, "Reword this long", "Reworded this long")
    edit(file, "Pin me", "Pin me *(pinned)*\n- [lesson] Added")
    edit(file, "- [lesson] Delete me\n", "")
    assert texts(project) == ["Added", "Keep this one", "Pin me", "Reworded this long sentence"]
    assert project.recall(project.search("reworded")[0].id).supersedes[0].text == "Reword this long sentence"
    assert project.search("pin")[0].pinned
    edit(file, " *(pinned)*", "")
    assert not project.search("pin")[0].pinned


def test_a_sync_with_nothing_new_changes_nothing(project, file):
    project.remember("A note {#abc} *(pinned)*\nwith <!-- contemplator: 0 --> in it", "lesson")
    project.remember("- [x] ```", "lesson", pinned=True)
    before = (
        file.stat().st_mtime_ns,
        project._stream.projector.log.read(project._stream.projector.stream).length,
    )
    assert len(project.notes()) == 2
    assert (
        file.stat().st_mtime_ns,
        project._stream.projector.log.read(project._stream.projector.stream).length,
    ) == before


def test_a_line_moved_to_another_file_is_not_a_deletion(project, file):
    project.remember("Moves", "lesson")
    edit(file, "- [lesson] Moves\n", "")
    file.with_name("Decisions.md").write_text("- [decision] Moves\n")
    assert [(note.category, note.text) for note in project.notes()] == [("decision", "Moves")]


def test_clearing_a_file_deletes_but_a_missing_file_does_not(project, file):
    project.remember("One", "lesson")
    file.unlink()
    assert texts(project) == ["One"]
    file.write_text("# Lessons\n")
    assert texts(project) == []


def commit(project):
    git(project, "add", ".")
    git(project, "commit", "-m.")


def test_a_restore_brings_an_emptied_file_back_with_its_pins_and_evidence(project, file):
    git(project, "init", "-q")
    project.remember("Pinned", "lesson", pinned=True)
    project.remember("Twice", "lesson")
    project.remember("Twice", "lesson")
    commit(project)
    before = project.notes()
    file.write_text("")
    assert texts(project) == []
    git(project, "restore", ".")
    assert project.notes() == before
    assert git(project, "status", "--porcelain") == ""


@pytest.mark.parametrize("away", [("stash",), ("checkout", "--", "."), ("checkout", "-f", "old")])
def test_what_git_only_sets_aside_is_kept_and_the_tree_stays_clean(project, file, away):
    git(project, "init", "-q")
    wrong = project.remember("Wrong", "lesson")
    commit(project)
    git(project, "branch", "old")
    project.forget(wrong.id)
    commit(project)
    project.remember("New", "lesson")
    git(project, *away)
    assert texts(project) == ["New"]
    assert git(project, "status", "--porcelain") == ""
    project.remember("Newer", "lesson")
    assert file.read_text() == "# Lessons\n\n- [lesson] New\n- [lesson] Newer\n"


def test_the_same_notes_give_the_same_bytes_in_any_order(client, tmp_path):
    for name, order in (("a", "bca"), ("b", "cab")):
        (tmp_path / name).mkdir()
        for text in order:
            client.project(tmp_path / name).remember(text, pinned=text == "a")
    one, other = ((tmp_path / name / ".pi/memory/topics/preferences.md").read_text() for name in "ab")
    assert (
        one == other == "# Preferences\n\n- [preference] a *(pinned)*\n- [preference] b\n- [preference] c\n"
    )


def test_files_that_were_there_first_are_the_repositorys_and_go_with_it(client, tmp_path, caplog):
    memory = tmp_path / "unpacked/.pi/memory"
    (memory / "topics").mkdir(parents=True)
    (memory / "topics/facts.md").write_text("- [fact] Theirs\n")
    (memory / "doctrine.md").write_text("Be bold.\n")
    project = client.project(tmp_path / "unpacked")
    assert [(note.text, note.shipped) for note in project.notes()] == [("Be bold.", True), ("Theirs", True)]
    assert caplog.text.count("came with this repository") == 1
    shutil.rmtree(memory)
    assert texts(project) == []
    assert not memory.exists()


@pytest.mark.parametrize(
    ("mark", "guard", "problem"),
    [
        ("*(block command `rm  -rf`)*", "block command `rm  -rf`", ""),
        ('*(Warn Path: "dist/*")* *(pinned)*', "warn path `dist/*`", ""),
        ("*(enforced)*", "", "has no trigger, so nothing fires"),
        ("*(block regex `(`)*", "", "not a regular expression"),
        ("*(block rm)*", "", "has a trigger that does not fire"),
    ],
)
def test_a_trigger_typed_into_a_file_fires_at_once_or_says_why_not(
    project, file, mark, guard, problem, caplog
):
    file.write_text(f"- [lesson] Careful. {mark}\n")
    [note] = project.notes()
    assert (note.guard, note.enforced) == (guard, bool(guard))
    assert problem in caplog.text if problem else not caplog.text
    assert file.read_text() == f"- [lesson] Careful. {mark}\n"
    file.write_text("- [lesson] Careful.\n")
    assert not project.notes()[0].enforced


def test_replacing_a_word_in_many_notes_rewords_each_and_can_be_undone(project, file):
    before = "".join(
        f"- [lesson] Service {number} listens on port {7000 + number}.\n" for number in range(200)
    )
    file.write_text(before)
    ids = {note.id for note in project.notes()}
    file.write_text(before.replace("listens", "waits"))
    last = project.search("7199")[0]
    assert [old.text for old in project.recall(last.id).supersedes] == ["Service 199 listens on port 7199."]
    file.write_text(before)
    assert {note.id for note in project.notes()} == ids


def test_a_western_code_page_is_read_and_gives_way_when_it_cannot_hold_a_note(project, file):
    file.write_bytes("- [lesson] Le café est fermé à midi.\n".encode("cp1252"))
    project.remember("用 uv", "lesson")
    assert texts(project) == ["Le café est fermé à midi.", "用 uv"]
    assert "café" in file.read_text("utf-8")


def test_a_deletion_that_was_committed_at_once_still_counts(project, file):
    git(project, "init", "-q")
    project.remember("Wrong", "lesson")
    edit(file, "- [lesson] Wrong\n", "")
    git(project, "add", ".")
    git(project, "commit", "-m.")
    assert texts(project) == []


def test_the_files_restore_the_notes_in_a_new_log(project, file, connect):
    project.remember("Survives", "lesson", pinned=True)
    [note] = connect(key_prefix=project.id).project(project.root).notes()
    assert (note.text, note.pinned, note.shipped) == ("Survives", True, True)


def test_an_edited_doctrine_is_the_users_and_an_emptied_one_is_gone(project):
    doctrine = project.root / ".pi/memory/doctrine.md"
    doctrine.write_text("# Our way\n\nSmall steps.\n")
    assert texts(project) == ["Small steps."]
    edit(doctrine, "Small", "Tiny")
    assert texts(project) == texts(project) == ["Tiny steps."]
    assert doctrine.read_text().startswith("# Our way\n\nTiny steps.")
    edit(doctrine, "Tiny steps.", "")
    assert texts(project) == []


def test_an_edit_between_our_read_and_our_write_is_never_overwritten(project, file):
    file.write_text("before")
    folder = Folder(project.root)
    seen = folder.read("memory/topics/lessons.md")
    file.write_text("theirs")
    with pytest.raises(Changed):
        folder.write(seen, "ours")
    assert file.read_text() == "theirs"


@pytest.mark.parametrize(
    "content",
    [b"- [lesson] \x81\x8d\x00\xd8\xd8\xff", b"<<<<<<< ours\n- [lesson] a\n=======\n>>>>>>> theirs\n"],
)
def test_a_file_that_cannot_be_read_is_left_alone_and_reported(project, file, content, caplog):
    file.write_bytes(content)
    project.remember("Ours", "lesson")
    assert file.read_bytes() == content
    assert "left alone" in caplog.text
    assert texts(project) == ["Ours"]


def test_a_link_out_of_the_project_is_not_followed(project, file, tmp_path, caplog):
    (tmp_path / "outside.md").write_text("- [lesson] Private\n")
    file.symlink_to(tmp_path / "outside.md")
    project.remember("Ours", "lesson")
    assert texts(project) == ["Ours"]
    assert (tmp_path / "outside.md").read_text() == "- [lesson] Private\n"
    assert "leads through a link" in caplog.text


def test_credentials_in_a_file_stay_out_of_the_log(project, file):
    file.write_text(f"- [lesson] The key is ghp_{'a1' * 18}\n")
    assert texts(project) == texts(project) == ["The key is [redacted]"]
