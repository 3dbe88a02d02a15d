import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenure.capture.projects import normalise_project, project_of, working_tree_of

API = "github.com/acme/api"


def git(folder, *arguments):
    options = ["user.name=test", "user.email=test@example.com", "protocol.file.allow=always"]
    flags = [part for option in options for part in ("-c", option)]
    subprocess.run(["git", *flags, *map(str, arguments)], cwd=folder, check=True)


def repository(folder, **remotes):
    folder.mkdir(parents=True)
    git(folder, "init", "-q")
    git(folder, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "Start")
    for name, url in remotes.items():
        git(folder, "remote", "add", name, url)
    return folder


@pytest.mark.parametrize(
    "remote",
    [
        "git@github.com:acme/api.git",
        "github.com:acme/api",
        "ssh://git@github.com:22/acme/api.git",
        "git+ssh://git@github.com/acme/api",
        "https://github.com/acme/api/",
        "https://bot:pa@ss@github.com:443/acme/api.git/",
        "https://bot:pa/ss@github.com/acme/api?token=1",
        " HTTPS://GitHub.com/Acme/API.GIT\n",
        "GitHub.com/acme/api.git",
    ],
)
def test_every_spelling_of_a_remote_is_one_project(remote):
    assert normalise_project(remote) == API


@pytest.mark.parametrize("name", ["acme/api", "Shop", "Next.js", "team:API", "店"])
def test_a_plain_name_is_only_stripped(name):
    assert normalise_project(f" {name}\n") == name


@settings(derandomize=True, max_examples=500)
@given(st.lists(st.sampled_from([*"/:@.? \nAİ", "https://", "a.b", ".git", "22", "[::1]"])))
def test_normalising_twice_changes_nothing(pieces):
    once = normalise_project("".join(pieces))
    assert normalise_project(once) == once


def test_clones_subfolders_and_worktrees_agree(tmp_path):
    ssh = repository(tmp_path / "one", origin="git@github.com:acme/api.git")
    https = repository(tmp_path / "two", origin="https://github.com/acme/api")
    (ssh / "src/deep").mkdir(parents=True)
    git(ssh, "worktree", "add", "-q", tmp_path / "tree")

    assert {project_of(str(f)) for f in (https, ssh / "src/deep", tmp_path / "tree")} == {API}
    assert working_tree_of(str(ssh / "src/deep")) == str(ssh)
    assert working_tree_of(str(tmp_path / "tree")) == str(tmp_path / "tree")


def test_a_submodule_is_its_own_project(tmp_path):
    outer = repository(tmp_path / "outer", origin="git@github.com:acme/api.git")
    git(outer, "submodule", "-q", "add", repository(tmp_path / "lib"), "lib")
    git(outer / "lib", "remote", "set-url", "origin", "git@github.com:acme/lib.git")
    assert project_of(str(outer / "lib")) == "github.com/acme/lib"


def test_origin_wins_and_otherwise_the_first_remote(tmp_path):
    folder = repository(tmp_path / "api", zed="https://z.example/z", abe="https://a.example/a")
    assert project_of(str(folder)) == "z.example/z"
    git(folder, "remote", "add", "origin", "git@github.com:acme/api.git")
    assert project_of(str(folder)) == API


def test_a_config_edited_by_hand_reads_the_same(tmp_path):
    (tmp_path / ".git").mkdir()
    config = '\ufeff[Remote "origin"]\r\n# url = old\r\n\r\n  URL=git@github.com:acme/api ; ssh\r\n'
    (tmp_path / ".git/config").write_bytes(config.encode())
    assert project_of(str(tmp_path)) == API


def test_without_a_remote_a_repository_has_one_local_id_of_its_own(tmp_path):
    ours, theirs = repository(tmp_path / "acme/api"), repository(tmp_path / "client/api")
    (ours / "src").mkdir()
    git(ours, "worktree", "add", "-q", tmp_path / "tree")
    git(tmp_path, "clone", "-q", ours, "clone")

    [local] = {project_of(str(f)) for f in (ours / "src", tmp_path / "tree", tmp_path / "clone")}
    assert re.fullmatch("local/api-[0-9a-f]{8}", local)
    assert normalise_project(local) == local != project_of(str(theirs))


def test_a_deleted_folder_keeps_its_local_id_and_joins_no_enclosing_repository(tmp_path):
    home = repository(tmp_path / "home", origin="git@github.com:acme/dotfiles.git")
    shop = repository(home / "shop")
    before = project_of(str(shop))
    shop.rename(tmp_path / "moved")
    assert project_of(str(shop)) == before
    assert working_tree_of(str(shop)) is None
