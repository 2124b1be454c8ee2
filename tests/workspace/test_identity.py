"""Which project a folder is."""

import json
import shutil

import pytest

from contemplator.core.project import notes
from contemplator.workspace.repository import locate
from contemplator_events.types.project import NoteStored
from tests.golden.expected import cli
from tests.promises.stored import use_an_empty_store
from tests.support.git import git, new_repository
from tests.support.sessions import Chat, pi_file, pi_message


@pytest.fixture
def repo(tmp_path):
    return new_repository(tmp_path / "app")


def texts(client, folder):
    return [note.text for note in client.project(folder).notes() if not note.shipped]


def test_a_project_follows_its_repository_with_its_sessions(client, repo, tmp_path, monkeypatch):
    monkeypatch.chdir(repo)
    client.session("s").publish(Chat().user("Hello.").entries)
    client.project(repo).remember("Kept.")
    git(repo, "commit", "-q", "--amend", "--allow-empty", "-m", "another first commit")
    git(repo, "remote", "add", "origin", "git@example.com:us/app.git")
    monkeypatch.chdir(tmp_path)
    moved = repo.rename(tmp_path / "moved")
    assert texts(client, moved) == ["Kept."]
    assert client.project(moved)._stream.session_ids() == ["s"]
    git(tmp_path, "clone", "-q", moved, "second")
    git(moved, "worktree", "add", "-q", tmp_path / "tree")
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{moved}", "shallow")
    git(tmp_path / "shallow", "remote", "set-url", "origin", "https://me:secret@example.com/us/app")
    git(moved, "remote", "set-url", "origin", "git@example.com:them/renamed.git")
    for name in ("moved", "second", "tree", "shallow"):
        assert texts(client, tmp_path / name) == ["Kept."], name


@pytest.mark.parametrize("successor", ["repository", "repository with no commit", "folder"])
def test_whatever_comes_to_the_same_path_is_another_project(client, tmp_path, successor):
    (folder := tmp_path / "workspace").mkdir()
    client.project(folder).remember("From before git.")
    assert texts(client, new_repository(folder)) == ["From before git."]
    shutil.rmtree(folder)
    folder.mkdir()
    if successor != "folder":
        new_repository(folder, "unrelated") if successor == "repository" else git(folder, "init", "-q")
    assert texts(client, folder) == []


def test_a_folder_cannot_claim_to_be_a_worktree_or_a_submodule(client, repo, tmp_path):
    git(repo, "worktree", "add", "-q", tmp_path / "tree")
    client.project(repo).remember("Private.")
    for number, claim in enumerate([(tmp_path / "tree/.git").read_text(), f"gitdir: {repo}/.git"]):
        (folder := tmp_path / str(number)).mkdir()
        (folder / ".git").write_text(claim)
        assert texts(client, folder) == []


def test_a_project_of_the_first_release_carries_over_and_then_follows_its_repository(client, repo, tmp_path):
    stored = NoteStored(note=notes.record("lesson", "Old.", 0, "user"))
    client._connection.log.append(f"project:{locate(repo).id}", [stored])
    assert texts(client, repo) == ["Old."]
    assert texts(client, repo.rename(tmp_path / "moved")) == ["Old."]
    assert texts(client, new_repository(repo, "unrelated")) == []


def test_the_commands_link_separate_and_search_by_project(redis_server, monkeypatch, repo, tmp_path):
    use_an_empty_store(monkeypatch, redis_server)
    other = new_repository(tmp_path / "other", "other")
    for name, folder in (("one", repo), ("two", repo), ("far", other)):
        said = [pi_message("a", None, "user", f"The zebra is in stall {name}.")]
        cli("ingest", pi_file(tmp_path / f"{name}.jsonl", said, id=name, cwd=str(folder)))

    def found(scope):
        return {
            hit["session"] for hit in json.loads(cli("search", scope, "zebra", "--conversation", "--json"))
        }

    monkeypatch.chdir(other)
    note_id = cli("remember", "--pin", "--block", "path:dist", "Leave dist alone.")[1:13]
    assert "warn tool `bash`" in cli("memory", "--guard", note_id, "--warn", "tool:bash")
    assert (found("project"), found("all")) == ({"far"}, {"one", "two", "far"})
    assert [line.split()[0] for line in cli("sessions", "--project", repo).splitlines()] == ["two", "one"]

    assert "Sessions      3" in cli("project", "--link", repo)
    monkeypatch.chdir(repo)
    assert "(user, pinned, warn tool `bash`): Leave dist alone." in cli("memory")
    assert found("project") == {"one", "two", "far"}
    before = cli("project").split()[1]
    assert "Sessions      0" in cli("project", "--separate")
    assert "dist" not in cli("memory")
    cli("project", "--link", before)
    assert "dist" in cli("memory")
