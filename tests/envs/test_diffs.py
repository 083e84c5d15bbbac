"""Diffs as git and people make them, applied to an installed package. No environment is needed."""

import codecs
import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_repos import TinyRepo

from mlcompat.envs.commits.diffs import applied, read_diff
from mlcompat.envs.commits.installed import Installed
from mlcompat.envs.commits.patching import patch
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.labels import is_unreleased, releases_behind, versions_in
from mlcompat.support.errors import UsageError

CORE = "".join(f"line_{number} = {number}\n\n" for number in range(12))
FIXED = CORE.replace("line_6 = 6", "line_6 = '六'")
RELEASE = {
    "acme/__init__.py": "",
    "acme/core.py": CORE,
    "acme/old.py": "OLD = 1\n",
    "acme/gone.py": "X = 1\n",
}


def unified(old, new, path="src/acme/core.py"):
    return "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{path}", f"b/{path}"))


@pytest.fixture
def patched(tmp_path):
    """Applies a diff's text or bytes to the release, or to other files."""

    def apply(diff, files=RELEASE):
        for name, text in files.items():
            (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "site" / name).write_bytes(text.encode())
        (tmp_path / "fix.diff").write_bytes(diff if isinstance(diff, bytes) else diff.encode())
        target = parse_target("acme==1.0,fix.diff", tmp_path)
        return patch(Installed(tmp_path / "site", frozenset(files)), target.diffs, "acme==1.0")

    return apply


@pytest.mark.parametrize("folder", ["acme", "src/acme", "python/acme", "acme/acme", "lib"])
def test_whatever_folder_holds_the_package(patched, folder):
    assert patched(unified(CORE, FIXED, f"{folder}/core.py")).changes == {"acme/core.py": FIXED.encode()}


def test_all_that_git_writes(patched, tmp_path):
    (tmp_path / "repo").mkdir()
    repo = TinyRepo(tmp_path / "repo")
    start = repo.commit("Start", {f"python/{name}": text for name, text in RELEASE.items()})
    repo.commit("One\n\n--- a/quoted.py\nin the message", {"python/acme/core.py": CORE + "END = 1"})
    files = {"core.py": FIXED + "END = 2\n", "old.py": None, "新 的.py": "OLD = 1\n", "gone.py": None}
    files |= {"sub/__init__.py": "", "sub/with space.py": "NEW = 1"}
    others = {"tests/test_core.py": "x", "tests/data.bin": b"\0\1", "tests/helper.cpp": "x", "docs/a.md": "x"}
    others |= {"python/acme/test/data.bin": b"\0\2", "tools/lint.py": "x"}
    repo.commit("Two", {f"python/acme/{name}": text for name, text in files.items()} | others)
    expected = {f"acme/{name}": text if text is None else text.encode() for name, text in files.items()}
    for command in (
        ["diff", start],
        ["diff", "--no-prefix", "--no-renames", "--binary", start],
        ["diff", "--color=always", start],
        ["format-patch", "--stdout", start],
    ):
        result = patched(repo.git(*command))
        assert (result.changes, result.passed_over) == (expected, ["tools/lint.py"]), command


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n \n", "\n\n").encode(),
        lambda text: f"Try this:\n\n```diff\n{text}```\n".encode(),
    ],
    ids=["crlf", "bom", "powershell", "trimmed", "pasted"],
)
def test_as_people_save_it(patched, tmp_path, save):
    text = unified(CORE, FIXED)
    labels = []
    for diff in (text, save(text)):
        assert patched(diff).changes == {"acme/core.py": FIXED.encode()}
        labels.append(parse_target("acme==1.0,fix.diff", tmp_path).portable("acme"))
    assert labels[0] == labels[1]


def test_the_label_is_the_one_that_earlier_releases_stored(tmp_path):
    (tmp_path / "fix.diff").write_text(unified(CORE, FIXED), "utf-8")
    label = parse_target("acme==1.0,fix.diff", tmp_path).portable("acme")
    assert label == "acme==1.0 patched with fix.diff (15af57033d19)"


def test_a_file_of_the_release_keeps_its_byte_order_mark(patched):
    fixed = CORE.replace("line_0 = 0", "line_0 = 1")
    result = patched(unified(CORE, fixed), {"acme/core.py": "\ufeff" + CORE})
    assert result.changes == {"acme/core.py": fixed.encode("utf-8-sig")}


def test_lines_that_have_moved_and_end_otherwise(patched):
    release = RELEASE | {"acme/core.py": ("import os\n" + CORE).replace("\n", "\r\n")}
    result = patched(unified(CORE, FIXED), release).changes["acme/core.py"]
    assert result.replace(b"\r", b"") == ("import os\n" + FIXED).encode()


def function(name, value):
    return f"def {name}():\n    a = 1\n    b = 2\n    c = 3\n    d = {value}\n" + "    pass\n" * 3


TWINS = function("load", 4) + function("save", 4)
ONE_FIXED = function("load", 4) + function("save", 5)


@pytest.mark.parametrize("head", ["", "import os\n"])
def test_a_change_that_is_there_already_does_not_land_in_a_twin(patched, head):
    with pytest.raises(UsageError, match=r"has this change already \(the hunk for line 10\)"):
        patched(unified(TWINS, ONE_FIXED), {"acme/core.py": head + ONE_FIXED})


@pytest.mark.parametrize(
    ("old", "new", "head", "doubt"),
    [
        (TWINS, ONE_FIXED, "\n", "line 10 was applied at line 11, but it fits at line 3 too"),
        (ONE_FIXED, function("load", 5) + function("save", 5), "\n", "its result is at line 11 already"),
        (CORE, FIXED, "\n" * 60, "line 10 was applied at line 70, which is far from there"),
        (CORE, FIXED, "\n" * 5, None),
    ],
    ids=["twice", "twin", "far", "near"],
)
def test_a_doubtful_place_gets_a_warning(patched, old, new, head, doubt):
    result = patched(unified(old, new), {"acme/core.py": head + old})
    assert result.changes == {"acme/core.py": (head + new).encode()}
    assert [doubt in warning for warning in result.warnings] == ([True] if doubt else [])


def test_a_misfit_among_the_tests_that_the_wheel_holds_gets_a_warning(patched):
    misfits = "".join(unified("a\n", "b\n", f"src/acme/test/{name}.py") for name in ("held", "absent"))
    result = patched(unified(CORE, FIXED) + misfits, RELEASE | {"acme/test/held.py": "c\n"})
    assert list(result.changes) == ["acme/core.py"]
    (warning,) = result.warnings
    assert warning.startswith("src/acme/test/held.py is in the release, but was not patched")


_TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- c\n", "++ d\n", "@@ -1 +1 @@\n"]), max_size=30)


@given(_TEXTS.map("".join), _TEXTS.map("".join))
def test_a_diff_turns_the_old_text_into_the_new(tmp_path_factory, old, new):
    path = tmp_path_factory.getbasetemp() / "property.diff"
    path.write_text(unified(old, new + "z\n"))
    (file,) = read_diff(path, "x").files
    assert applied(old.encode(), file.hunks, warn=print) == (new + "z\n").encode()


@pytest.mark.parametrize(
    ("diff", "message"),
    [
        (
            unified(CORE, FIXED) + unified("a\n", "b\n", "csrc/op.cpp"),
            "needs compiling, since it changes csrc/op",
        ),
        (unified("a\n", "b\n", "src/acme/fast.pyx"), "changes src/acme/fast.pyx"),
        (unified(CORE.replace("5", "V"), FIXED), "src/acme/core.py: the release has other lines there"),
        (unified(FIXED, CORE), "src/acme/core.py: the release has this change already"),
        (unified(CORE[:-14], CORE), "the release has this change already"),
        (unified("a\n", "b\n", "src/acme/later.py"), "src/acme/later.py: the release has no such file"),
        (
            unified("a\n", "b\n", "tests/test_core.py"),
            "changes no file of acme==1.0, but only tests/test_core.py",
        ),
        (unified("", "b\n", "src/acme/../../x.py"), "leads to no file of a repository"),
        (unified(CORE, FIXED)[:-30], "fix.diff:3: this hunk is cut off"),
        ("diff --cc acme/core.py\n", "combined diff"),
        ("<!DOCTYPE html>\n", "holds no diff"),
        ("", "holds no diff"),
    ],
    ids=lambda value: value[-25:],
)
def test_refused(patched, diff, message):
    with pytest.raises(UsageError, match=message):
        patched(diff)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("fix.diff", "does not say which release"),
        ("fix.diff,acme==1.0", "a diff stands before a release"),
        ("acme==1.0,absent.diff", "Cannot read .*absent.diff"),
        ("acme==1.0,https://example.org/pull/1.diff", "Download it"),
        ("requirements.txt,acme==1.0,fix.diff", "patches a lock file"),
        ("requirements.txt,fix.diff", "patches a lock file"),
        ("git+file:///repo@main,fix.diff", "Only exact releases can join a commit"),
        ("requirements.txt,git+file:///repo@main", "Only exact releases can join a commit"),
        ("git+https://example.org/acme", "is not a commit"),
        ("git+ssh://git@example.org/acme", "is not a commit"),
        ("git+file:///repo@-x", "is not a commit"),
        ("git+file:///repo@main#subdirectory=../x", "outside the repository"),
    ],
)
def test_wrong_targets(tmp_path, spec, message):
    (tmp_path / "fix.diff").write_text(unified(CORE, FIXED))
    (tmp_path / "requirements.txt").write_text("acme==1.0")
    with pytest.raises(UsageError, match=message):
        parse_target(spec, tmp_path)


def test_the_text_is_read_back_and_the_label_is_no_release(tmp_path):
    path = tmp_path / "a, 目录" / "fix.diff"
    path.parent.mkdir()
    path.write_text(unified(CORE, FIXED))
    target = parse_target(f"acme==1.0,other==2,{path}")
    label = target.portable("acme")
    assert parse_target(str(target)) == target != target.plain
    assert (is_unreleased(label), releases_behind(label)) == (True, "acme==1.0,other==2")
    assert versions_in(label) == versions_in(str(target)) == {}
    assert "目录" not in label
    path.write_text(unified(CORE, FIXED + "more\n"))
    assert parse_target(str(target)).portable("acme") != label


@pytest.mark.parametrize(
    ("spec", "shown"),
    [
        ("git+https://me:hunter22@example.org/a.git@fix/it", "git+https://example.org/a.git@fix/it"),
        ("git+ssh://git@example.org/a@v1#subdirectory=py", "git+ssh://git@example.org/a@v1#subdirectory=py"),
        ("other==2, git+/my repo@main", "git+file:///my%20repo@main,other==2"),
    ],
)
def test_the_text_of_a_commit(spec, shown):
    assert str(parse_target(spec)) == str(parse_target(shown)) == shown
