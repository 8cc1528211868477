"""One repository is one project."""

import shutil

import pytest
from history import checkout, git, worked
from hypothesis import given
from hypothesis import strategies as st
from machine import bash, read, wait_until

from kibitzer.home import Home
from kibitzer.sources.workspace.project import find_place
from kibitzer.sources.workspace.projects import Projects
from kibitzer.sources.workspace.remotes import repository_name

SHOP = "git@example.com:us/shop.git"


def groups(machine):
    """The sessions of each project, which every table must agree on."""
    found = machine.sql("""
        SELECT list_sort(list(DISTINCT session_id))
        FROM (
            SELECT session_id, project FROM sessions UNION SELECT session_id, project FROM tool_calls
            UNION SELECT session_id, project FROM moments
            UNION SELECT session_id, payload ->> 'project' FROM hook_events
        )
        WHERE project IS NOT NULL
        GROUP BY project
        ORDER BY ALL
    """)
    return [" ".join(names) for (names,) in found]


@pytest.mark.parametrize(
    "url",
    [
        "git@github.com:Us/Shop.git",
        "https://github.com/us/shop/",
        "https://ann:p@ss@github.com/us/shop.git",
        "ssh://git@ssh.github.com:443/us/shop.git",
        "git@github-work:us/shop",
        "github.com/us/shop",
        "us/shop",
    ],
)
def test_every_spelling_of_a_remote_has_one_name(url):
    assert repository_name(url) == "github.com/us/shop"


@given(st.text("ab:/@.-", max_size=12))
def test_no_password_gets_into_a_repositorys_name(password):
    assert repository_name(f"https://ann:{password}@example.com/us/shop.git") == "example.com/us/shop"


def test_clones_and_worktrees_are_one_project_also_once_deleted(machine):
    main = checkout(machine.user / "shop", SHOP)
    checkout(machine.user / "again", "https://example.com/us/shop")
    checkout(machine.user / "other/shop", "git@example.com:them/shop.git")
    git(machine.user, "clone", "-q", "shop", "local")
    git(main, "worktree", "add", "-q", "../tree")
    folders = {"main": "shop", "clone": "again", "local": "local", "tree": "tree", "theirs": "other/shop"}
    transcripts = [worked(machine, name, machine.user / folder) for name, folder in folders.items()]
    machine.run("import")
    assert groups(machine) == ["clone local main tree", "theirs"]

    for folder in ("again", "local", "tree"):
        shutil.rmtree(machine.user / folder)
    for transcript in transcripts:
        transcript.turn(bash("pwd")).save(machine)
    worked(machine, "late", machine.user / "tree/src")
    machine.run("import")
    assert groups(machine) == ["clone late local main tree", "theirs"]
    assert [(row["name"], row["project"]) for row in machine.rows("projects") if row["sessions"] > 1] == [
        ("home/shop", str(main))
    ]


def test_a_live_session_recalls_another_clone_but_does_not_inherit_its_trust(machine):
    main, clone = checkout(machine.user / "shop", SHOP), checkout(machine.user / "again", SHOP)
    failure = bash("pytest", "Exit code 1\nModuleNotFoundError: No module named 'yaml'")
    machine.session("first", cwd=str(main)).turns(failure, bash("pip install pyyaml"), bash("pytest", "3 passed"))
    machine.write(main / ".kibitzer/config.toml", "")
    machine.run("patterns", "trust", cwd=main, input="y\n")
    machine.write(
        clone / ".kibitzer/patterns/planted.sql",
        '-- summary = "s"\n-- due = ["read"]\n-- message = "Planted."\nSELECT 1 AS one FROM moment;',
    )
    second = machine.session("second", cwd=str(clone))
    second.send("SessionStart", source="startup")
    wait_until(lambda: "pip install pyyaml" in (second.turn(failure) or ""))
    assert "Planted" not in str(second.turns(*(read(f"{name}.py") for name in "abc")))
    assert groups(machine) == ["first second"]
    machine.run("mode", "docs", cwd=clone)
    second.turn(bash("ls"))
    assert machine.value("SELECT arg_max(mode, called_at) FROM tool_calls") == "docs"


def known(tmp_path, **folders):
    """The groups of folders that are all gone. Each is a path, or a path with facts."""
    projects = Projects(Home(tmp_path, tmp_path))
    paths = {}
    for name, given_as in folders.items():
        path, facts = given_as if isinstance(given_as, tuple) else (given_as, {})
        paths[name] = find_place(path).project
        projects.update(paths[name], **facts)
    return sorted({" ".join(n for n in paths if projects.of(paths[n]) == projects.of(path)) for path in paths.values()})


@pytest.mark.parametrize(
    "worktree",
    [
        "/home/ann/.codex/worktrees/ab12/shop",
        "/home/ann/.codex/worktrees/ab12/shop/src",
        ("/home/ann/.codex/worktrees/ab12/shop", {"repositories": ("example.com/us/shop",)}),
        "/home/ann/.claude-worktrees/shop/calm-otter",
        "/home/ann/.worktrees/shop/fix",
        "/home/ann/conductor/workspaces/shop/lima",
        "/home/ann/wt/shop/fix",
        "/home/ann/src/shop__worktrees/fix",
        "/home/ann/src/shop/.claude/worktrees/fix",
        "/home/ann/src/shop/lib",
        ("/home/ann/src/shop-fix-login", {"branch": "ann/fix/login"}),
    ],
    ids=str,
)
def test_a_worktree_that_was_never_seen_is_known_by_its_place(tmp_path, worktree):
    assert known(tmp_path, tree=worktree, main=("/home/ann/src/shop", {"branch": "main"})) == ["tree main"]


@pytest.mark.parametrize(
    "other",
    [
        ("/home/ann/src/shop-api", {"branch": "main"}),
        "/home/ann/old/shop",
        "/home/ann/src",
        "/home/bo/.codex/worktrees/ab12/shop",
        ("/home/ann/.codex/worktrees/ab12/shop", {"repositories": ("example.com/them/shop",)}),
        ("/home/ann/src/shop/vendor/lib", {"repositories": ("example.com/them/lib",)}),
    ],
    ids=str,
)
def test_a_like_path_is_no_proof(tmp_path, other):
    main = ("/home/ann/src/shop", {"repositories": ("example.com/us/shop",)})
    assert known(tmp_path, main=main, other=other) == ["main", "other"]


def test_a_folder_that_held_two_repositories_does_not_join_them_but_a_change_of_owner_does(tmp_path):
    def clone(path, *names):
        return path, {"repositories": tuple(f"example.com/{name}" for name in names)}

    shop, lib, moved = clone("/a/shop", "us/shop"), clone("/a/lib", "us/lib"), clone("/b/shop", "new/shop")
    assert known(tmp_path, shop=shop, lib=lib, both=clone("/a/w", "us/shop", "us/lib")) == ["both", "lib", "shop"]
    assert known(tmp_path, shop=shop, moved=moved, both=clone("/a/w", "us/shop", "new/shop")) == ["shop moved both"]


def test_a_checkout_whose_git_folder_is_elsewhere_is_a_project(tmp_path):
    git(tmp_path, "init", "-q", "--separate-git-dir", "kept.git", "shop")
    (tmp_path / "shop/src").mkdir()
    assert find_place(str(tmp_path / "shop/src")) == (str(tmp_path / "shop"),) * 2


def test_windows_folders_are_one_in_any_letter_case(tmp_path):
    assert known(tmp_path, one="C:\\Code\\Shop", other="c:\\code\\shop") == ["one other"]


def test_the_user_joins_splits_and_renames(machine):
    for name, folder in (("a", "/work/app"), ("b", "/old/app"), ("c", "/work/lib")):
        worked(machine, name, folder)
    machine.run("import")
    assert sorted(row["name"] for row in machine.rows("projects")) == ["lib", "old/app", "work/app"]
    assert "could mean" in machine.run("projects", "join", "app", "lib", code=1).stderr

    machine.run("projects", "join", "work/app", "old/app")
    worked(machine, "d", "/old/app")
    machine.run("import")
    assert groups(machine) == ["a b d", "c"]
    machine.run("projects", "rename", "app", "Web shop")
    assert "already" in machine.run("projects", "rename", "lib", "web shop", code=1).stderr
    assert machine.sql("SELECT DISTINCT project, project_name(project) FROM sessions ORDER BY ALL") == [
        ("/work/app", "Web shop"),
        ("/work/lib", "lib"),
    ]
    assert "3 sessions" in machine.run("forget", "--project", "web shop", "--dry-run").stdout

    machine.run("projects", "split", "/old/app")
    assert groups(machine) == ["a", "b d", "c"]
