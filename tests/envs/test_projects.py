"""The user's project and `--with`, laid over a target."""

import codecs
import contextlib
import importlib.metadata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from own_projects import package, run_tests
from tiny_index import TinyIndex, make_wheel

from mlcompat.envs.dating import most_of
from mlcompat.envs.projects import declared
from mlcompat.envs.projects.requirements import Source, Wanted
from mlcompat.support.errors import UsageError


@pytest.fixture(scope="module", autouse=True)
def _published(index):
    found = importlib.metadata.distribution("setuptools")
    files = {str(f): f.read_binary() for f in found.files if f.suffix != ".pyc" and "-info" not in f.parts[0]}
    files[f"setuptools-{found.version}.dist-info/entry_points.txt"] = found.read_text("entry_points.txt")
    index.publish("setuptools", found.version, files=files)
    for name in ("runtime", "checker"):
        index.publish(name, "1.0", day="2023-01-01")
        index.publish(name, "2.0", day="2025-01-01")
    index.publish("newcomer", "1.0", day="2024-03-01")
    index.publish("newcomer", "2.0", day="2025-06-01")
    index.publish("addon", "1.0", requires=["tiny<2"], day="2023-01-01")
    index.publish("addon", "2.0", requires=["tiny>=2"], day="2024-01-15")
    index.publish("acme", "9.0", "raise SystemExit('a stranger')", day="2023-01-01")
    index.publish("acme-plugin", "1.0", requires=["acme"], day="2023-01-01")


def passes(project, check, *arguments, **options):
    project.write(
        "tests/test_it.py", f"def test_it():\n    {check}\n    import {options.get('name', 'tiny')}\n"
    )
    done = run_tests(project, *arguments, **options)
    assert done.returncode == 0, done.output
    return done


DATED = "import acme, runtime, checker; assert runtime.VERSION == checker.VERSION == (1, 0)"


@pytest.mark.parametrize(
    "more",
    [
        'optional-dependencies = { test = ["acme[more]"], more = ["checker"], docs = ["nowhere"] }',
        '[dependency-groups]\ntest = [{ include-group = "more" }]\nmore = ["checker"]\ndev = ["nowhere"]',
        '[dependency-groups]\ndev = ["checker", "mlcompat"]',
        '[tool.poetry.group.test.dependencies]\nchecker = "^1.0"',
    ],
    ids=["extra", "group", "dev", "poetry"],
)
def test_dependencies_and_those_of_the_tests_are_of_the_releases_day(project, more):
    package(project, more=f'dependencies = ["tiny", "runtime"]\n{more}')
    passes(project, DATED)


def test_a_flat_project_with_only_requirements_files(project):
    project.write("acme/__init__.py", "")
    (project.root / "requirements.txt").write_bytes(codecs.BOM_UTF8 + b"tiny==4.0  # pinned\r\nruntime\r\n")
    project.write("requirements-test.txt", "-r requirements.txt\nchecker \\\n  --hash=sha256:00\n")
    assert "asks for tiny==4.0, but tiny==1.0 wins" in passes(project, DATED).stderr


def test_setup_py(project):
    project.write("acme/__init__.py", "")
    options = "packages=['acme'], install_requires=['runtime'], extras_require={'tests': ['checker']}"
    project.write("setup.py", f"import setuptools\nsetuptools.setup(name='acme', version='1', {options})")
    passes(project, DATED + "; import importlib.metadata as m; assert m.version('acme') == '1'")
    assert not list(project.root.rglob("*.egg-info"))


def test_an_edit_is_seen_at_once_also_by_programs_and_is_never_stored(project):
    for value in (1, 2):
        package(project, more='scripts = { acme = "acme:main" }', code=f"def main(): print({value})")
        passes(project, f"import subprocess; assert int(subprocess.check_output(['acme'])) == {value}")
    assert not list(project.cache.glob("envs/**/acme*"))


def test_the_release_wins_over_bounds_that_rule_it_out_and_others_hold(project):
    package(project, more='dependencies = ["tiny<2", "addon==1.0", "runtime>=2"]')
    check = (
        "import addon, runtime, tiny; "
        "assert (tiny.VERSION[0], addon.VERSION[0], runtime.VERSION[0]) == (4, 2, 2)"
    )
    for _ in ("cold", "warm"):
        warnings = passes(project, check, versions=["4.0"]).stderr
        assert "asks for tiny<2, but tiny==4.0 wins" in warnings
        assert "asks for addon==1.0, but tiny==4.0 wins: addon 2.0 is used" in warnings


def test_what_did_not_exist_yet_comes_from_soon_after(project):
    package(project, more='dependencies = ["newcomer", "runtime"]')
    for _ in ("cold", "warm"):
        done = passes(
            project, "import newcomer, runtime; assert newcomer.VERSION == runtime.VERSION == (1, 0)"
        )
        assert "later releases are used: newcomer 1.0" in done.stderr


@pytest.mark.parametrize(
    "arguments", [["--with=acme"], ["--with=acme-plugin"], ["--with=acme", "--no-project"]]
)
def test_a_strangers_package_never_stands_in_for_the_users_own(project, index, arguments):
    package(project)
    asked = len(index.requests)
    passes(project, "import acme; assert acme.total(1, 2) == 3", *arguments)
    assert not [path for path in index.requests[asked:] if "acme-9" in path]


def test_a_missing_package_is_not_simply_sent_to_the_index(project):
    project.write("test_it.py", "import acme")
    done = run_tests(project)
    assert (done.returncode, "--with acme" in done.output) == (1, False)
    assert "If it is your own code" in done.stdout


def test_a_source_of_uv_is_not_taken_from_the_index(project):
    package(project, folder="../elsewhere")
    package(project, "app", 'dependencies = ["acme"]\n[tool.uv.sources]\nacme = { path = "../elsewhere" }')
    passes(project, "import acme; assert acme.total(1, 2) == 3")


@pytest.mark.parametrize(
    "files",
    [
        {"../pyproject.toml": '[tool.uv.workspace]\nmembers = ["else*"]', "requirements.txt": "acme"},
        {
            "libs/core/setup.py": "setup(name=NAME)",
            "libs/core/acme/__init__.py": "",
            "requirements.txt": "acme-plugin",
        },
        {"requirements-dev.txt": "-e ../elsewhere", "requirements-test.txt": "acme-plugin"},
        {
            "pyproject.toml": '[tool.poetry.group.dev.dependencies]\nacme = { path = "../elsewhere" }\n'
            '[tool.poetry.group.test.dependencies]\nacme-plugin = "*"'
        },
    ],
    ids=["workspace", "computed name", "another file", "another group"],
)
def test_nor_is_a_package_that_the_project_keeps_nearby(project, files):
    package(project, folder="../elsewhere")
    for name, text in {"pytest.ini": "", **files}.items():
        project.write(name, text)
    done = passes(
        project, "import importlib.metadata as m; assert '9.0' not in [d.version for d in m.distributions()]"
    )
    assert "acme is taken from" in done.stderr or "acme-plugin needs acme, which is yours" in done.stderr


@pytest.mark.parametrize(
    "table",
    [
        '[tool.uv.sources]\nacme = {{ index = "own" }}\n[[tool.uv.index]]\nname = "own"\n'
        'url = "{}"\nexplicit = true',
        '[[tool.poetry.source]]\nname = "own"\nurl = "{}"\npriority = "explicit"\n'
        '[tool.poetry.dependencies]\nacme = {{ source = "own" }}',
    ],
    ids=["uv", "poetry"],
)
def test_a_higher_version_elsewhere_does_not_beat_the_projects_own_index(project, table):
    with contextlib.closing(TinyIndex()) as own:
        package(project, "app", f'dependencies = ["acme"]\n{table.format(own.url)}')
        assert "an index of its own, which does not have it" in run_tests(project).stdout
        own.publish("acme", "1.0", day="2023-01-01")
        passes(project, "import acme; assert acme.VERSION == (1, 0)")


def test_find_links_count_beside_a_flat_index(project, index, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", index.url + "/")
    for folder, wheel in (("flat", make_wheel("acme", "1.0")), ("links", make_wheel("linked", "1.0"))):
        project.write(f"{folder}/{wheel[0]}", "").write_bytes(wheel[1])
    table = '[tool.uv.sources]\nacme = { index = "own" }\n[[tool.uv.index]]\nname = "own"\nurl = "flat"\n'
    package(project, "app", f'dependencies = ["acme"]\n{table}format = "flat"\nexplicit = true')
    passes(project, "import acme, linked; assert acme.VERSION == (1, 0)", "--find-links=links", name="linked")


@pytest.mark.parametrize("form", ["folder", "wheel", "url", "file", "file in two words"])
def test_the_forms_of_with(project, index, tmp_path, form):
    package(project, "extra", 'dependencies = ["runtime"]', folder="../外 部", code="import runtime")
    name, data = make_wheel("extra", "1.0", "import runtime", requires=["runtime"])
    (tmp_path / name).write_bytes(data)
    index.files[name] = data
    project.write("lists/more.txt", f"../../{name}")
    arguments = {
        "folder": ["--with", "../外 部"],
        "wheel": ["--with", tmp_path / name],
        "url": ["--with", f"extra @ {index.url.removesuffix('simple')}files/{name}"],
        "file": ["--with", "-r lists/more.txt"],
        "file in two words": ["--with", "-r", "lists/more.txt"],
    }
    passes(project, "import extra; assert extra.runtime.VERSION == (1, 0)", *arguments[form])


def test_a_requirements_file_as_pip_reads_it(project, monkeypatch):
    monkeypatch.setenv("BOUND", "2")
    project.write("limits.txt", "numpy<2")
    lines = [
        "# 注释",
        "--extra-index-url https://example.com/simple",
        "-c limits.txt",
        "-e .[test]",
        "a>=${BOUND} ; python_version >= '3.8'  # why",
        "b[x] @ https://example.com/b-1.0-py3-none-any.whl#sha256=00",
        "git+https://example.com/c.git@v1#egg=c",
    ]
    wanted = Wanted()
    wanted.add_file(project.write("requirements.txt", "\n".join(lines)))
    assert [requirement.name for requirement in wanted.packages] == ["a", "b"]
    assert (str(wanted.packages[0].specifier), wanted.packages[1].extras) == (">=2", {"x"})
    assert wanted.sources == [Source(str(project.root), frozenset(["test"])), Source(lines[-1])]
    assert list(map(str, wanted.constraints)) == ["numpy<2"]
    assert wanted.locations == [("--extra-index-url", "https://example.com/simple")]


@pytest.mark.parametrize(
    ("line", "message"),
    [("a b", "is not a requirement"), ("./gone", "There is nothing at"), ("--odd", "is not an option")],
)
def test_a_wrong_line_is_named(project, line, message):
    with pytest.raises(UsageError, match=rf"requirements\.txt:2: .*{message}"):
        Wanted().add_file(project.write("requirements.txt", f"fine\n{line}"))


@pytest.mark.parametrize(
    ("bound", "expected"),
    [
        ("^1.2", "<2,>=1.2"),
        ("^0.3.1", "<0.4,>=0.3.1"),
        ("~1.2.3", "<1.3,>=1.2.3"),
        ("1.2", "==1.2"),
        ("*", ""),
    ],
)
def test_poetrys_bounds(project, bound, expected):
    project.write("pyproject.toml", f'[tool.poetry.dependencies]\npython = "^3.9"\na = "{bound}"')
    assert declared.unbuilt_requirements(project.root)[0] == [f"a{expected}"]


@given(
    st.lists(st.sampled_from("abcdefgh"), unique=True),
    st.lists(st.sets(st.sampled_from("abcdefgh"), min_size=1)),
)
def test_no_more_bounds_are_dropped_than_must_be(candidates, conflicts):
    def fit(some):
        return not any(conflict <= set(some) for conflict in conflicts)

    kept = most_of(candidates, fit)
    assert fit(kept) and not any(fit([*kept, other]) for other in set(candidates) - set(kept))
