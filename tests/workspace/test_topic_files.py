"""The files under .pi/memory, as people and git treat them."""

import subprocess

import pytest

from contemplator.workspace.folder import Changed, Folder


@pytest.fixture
def project(client, tmp_path):
    (tmp_path / "repo/.pi/memory/topics").mkdir(parents=True)
    return client.project(tmp_path / "repo")


@pytest.fixture
def file(project):
    return project.root / ".pi/memory/topics/lessons.md"


def texts(project):
    return sorted(note.text for note in project.notes())


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def git(project, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", "-C", project.root, *identity, *arguments], check=True, capture_output=True)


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


@pytest.mark.parametrize("adopted", [False, True])
def test_a_git_checkout_deletes_nothing_and_revives_nothing(project, file, adopted):
    git(project, "init", "-q")
    file.write_text("# Lessons\n- [lesson] Old\n- [lesson] Wrong\n")
    if not adopted:
        project.notes()
    git(project, "add", ".")
    git(project, "commit", "-m.")
    project.remember("New", "lesson")
    project.forget(project.search("wrong")[0].id)
    git(project, "checkout", "--", ".")
    assert texts(project) == ["New", "Old"]
    assert "New" in file.read_text()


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
    assert (note.text, note.pinned, note.basis) == ("Survives", True, "agent")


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
    with folder.locked():
        seen = folder.read("memory/topics/lessons.md")
        file.write_text("theirs")
        with pytest.raises(Changed):
            folder.write(seen, "ours", [])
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
