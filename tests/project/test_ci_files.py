"""tox.ini and the workflows agree with profiles.toml and with the command line."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from configparser import RawConfigParser
from pathlib import Path

import pytest
import yaml
from report_rows import result
from tiny_repos import TinyRepo

from mlcompat.cases.catalogue import load_case
from mlcompat.cases.profiles import load_profile
from mlcompat.model.results import result_from_json
from mlcompat.support.files import read_toml
from mlcompat.support.paths import DATA
from mlcompat.support.settings import Settings, parse_size

ROOT = Path(__file__).parents[2]
WORKFLOWS = sorted(ROOT.glob(".github/workflows/*.yml"))
PROFILES = list(read_toml(DATA / "profiles.toml"))
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
EXAMPLES = sorted(ROOT.glob("examples/**/*.y*ml"))
RECIPES = [
    text for page in PAGES for text in re.findall(r"```ya?ml\n(.*?)```", page.read_text("utf-8"), re.S)
]
RECIPES += [path.read_text() for path in EXAMPLES]
#: By the workflow's name.
GITHUB_RECIPES = {yaml.safe_load(text)["name"]: text for text in RECIPES if "jobs" in yaml.safe_load(text)}
#: All that a pull request can start. YAML reads the key `on` as true.
FOR_PULL_REQUESTS = {
    name: text
    for name, text in [*GITHUB_RECIPES.items(), *((path.name, path.read_text()) for path in WORKFLOWS)]
    if re.search("pull_request|workflow_call", str(yaml.safe_load(text)[True]))
}
PASSED_ON = (
    "MLCOMPAT_CACHE PIP_INDEX_URL UV_DEFAULT_INDEX HF_HOME SSL_CERT_FILE REQUESTS_CA_BUNDLE HTTPS_PROXY "
    "no_proxy PYENV_ROOT CUDA_VISIBLE_DEVICES CI"
)


def packages(profile):
    return {release.package for target in load_profile(profile).targets for release in target.releases}


def workflow_jobs():
    return [job for path in WORKFLOWS for job in yaml.safe_load(path.read_text())["jobs"].values()]


@pytest.fixture(scope="module")
def tox(tmp_path_factory):
    """Each environment, as tox itself reads it."""
    work = f"--workdir={tmp_path_factory.mktemp('tox')}"
    command = [sys.executable, "-m", "tox", "config", work, "-e", "ALL", "-k", "commands", "pass_env"]
    parser = RawConfigParser()
    parser.read_string(subprocess.check_output([*command, "--", "POSARG"], cwd=ROOT, text=True))
    return {name.partition(":")[2]: parser[name] for name in parser if re.fullmatch(r"testenv:[\w-]+", name)}


def test_tox_has_an_environment_for_each_package_and_profile(tox):
    expected = {package: f"pytest --profile=full --package={package}" for package in packages("full")}
    expected |= {package: f"pytest --package={package}" for package in packages("default")}
    expected |= {profile: f"pytest --profile={profile}" for profile in PROFILES}
    expected |= {job: f"python dev.py {job}" for job in ("lint", "types", "test")}
    expected |= {"cuda": "pytest --device=cuda", "suite": "pytest"}
    assert {name: env["commands"] for name, env in tox.items()} == {
        name: f"{command} POSARG" for name, command in expected.items()
    }


def test_tox_passes_on_what_installing_needs(tox):
    for env in tox.values():
        patterns = "|".join(env["pass_env"].replace("*", ".*").split())
        assert [name for name in PASSED_ON.split() if not re.fullmatch(patterns, name)] == []


@pytest.mark.parametrize("path", [ROOT / "tox.ini", *WORKFLOWS], ids=lambda path: path.name)
def test_only_profiles_toml_names_releases(path):
    assert not re.search(rf"({'|'.join(packages('full'))})[\w-]*\W{{0,3}}\d+\.\d|==\d", path.read_text())


def test_the_workflows_cover_every_profile_and_the_newest_releases():
    matrices = [job["with"]["matrix"] for job in workflow_jobs() if "uses" in job]
    named = {re.search(r"--profile=(\w+)", m)[1] for m in matrices if "--latest" not in m}
    assert named == set(PROFILES) - {"quick"}
    assert set(load_profile("quick").targets) <= set(load_profile("full").targets)
    assert "--profile=full --latest" in matrices


def test_the_workflows_use_tox_environments_that_exist(tox):
    used = {
        name for path in WORKFLOWS for name in re.findall(r"(?:tox run -e|\{ job:) (\w+)", path.read_text())
    }
    assert {"lint", "types", "test", "cuda", "suite"} <= used <= set(tox)


@pytest.mark.parametrize("command", ["matrix", "report", "run", "upgrade"])
def test_workflows_and_recipes_use_flags_that_exist(command):
    text = "\n".join([*(path.read_text() for path in WORKFLOWS), *RECIPES])
    others = {"matrix": "|matrix: ", "run": r"|tox run -e \w+ -- "}.get(command, "")
    lines = re.findall(f"(?:mlcompat {command} {others})(.*)", text)
    usage = subprocess.check_output([sys.executable, "-m", "mlcompat", command, "--help"], text=True)
    used, offered = (set(re.findall(r"--\w[\w-]*", words)) for words in (" ".join(lines), usage))
    assert used and used <= offered


def test_pull_requests_never_reach_a_self_hosted_runner():
    hosted = [yaml.safe_load(path.read_text()) for path in WORKFLOWS if "self-hosted," in path.read_text()]
    # YAML reads the key `on` as true.
    assert [set(workflow[True]) for workflow in hosted] == [{"schedule", "workflow_dispatch"}]


@pytest.mark.parametrize("name", FOR_PULL_REQUESTS)
def test_a_pull_request_needs_no_variable_no_secret_and_no_right_to_write(name):
    workflow = yaml.safe_load(FOR_PULL_REQUESTS[name])
    assert not re.search(r"\b(vars|secrets)\b|pull_request_target", str(workflow))
    assert workflow["permissions"] == {"contents": "read"}
    for job in workflow["jobs"].values():
        with_token = [step for step in job.get("steps", ()) if "github.token" in str(step)]
        assert all(step.get("continue-on-error") is True for step in with_token)
        if "write" in str(job.get("permissions")):
            assert "&& github.event.pull_request.head.repo.full_name == github.repository" in job["if"]
            assert not re.search("checkout|install|mlcompat", str(job["steps"]))


@pytest.mark.parametrize("name", GITHUB_RECIPES)
def test_a_github_recipe_says_where_mlcompat_comes_from(name):
    workflow = yaml.safe_load(FOR_PULL_REQUESTS[name])
    assert workflow["env"]["MLCOMPAT_SOURCE"] == "git+https://HOST/OWNER/mlcompat@COMMIT"
    for job in workflow["jobs"].values():
        commands = [step["run"] for step in job["steps"] if "run" in step]
        if any(command.startswith("mlcompat ") for command in commands):
            assert commands[0] == 'pip install "$MLCOMPAT_SOURCE"'
    assert "$GITHUB_STEP_SUMMARY" in str(workflow)


def test_nothing_installs_mlcompat_by_its_bare_name():
    installer = r"\b(?:(?:pip3?|pipx|tool|conda) install|(?:pipx|tool) run|(?:uv|poetry|pdm) add|uvx)\b"
    bare = re.compile(installer + r"""[^\n`&;|#]*[ ="']mlcompat(?![\w/.-]| ?@ ?\w+[+:])""", re.I)
    for wrong in ("pip install -U tox mlcompat", "uvx mlcompat run", "uv add 'mlcompat[torch]>=1'"):
        assert bare.search(wrong)
    paths = [*PAGES, *EXAMPLES, *WORKFLOWS, ROOT / "tox.ini"]
    assert [found[0] for path in paths for found in bare.finditer(path.read_text("utf-8"))] == []


@pytest.mark.parametrize(("version", "status", "verdict"), [("4.0", 0, "Safe"), ("2.0", 1, "Breaks")])
def test_the_upgrade_recipe_answers_with_no_token(project, tmp_path, version, status, verdict):
    repo = TinyRepo(project.root)
    test = "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3\n"
    repo.commit("Base", {"test_it.py": test, "requirements.txt": "tiny==1.0"})
    repo.commit("Merge", {"requirements.txt": f"tiny=={version}"})
    steps = yaml.safe_load(GITHUB_RECIPES["upgrade"])["jobs"]["judge"]["steps"]
    [step] = [step for step in steps if step.get("run", "").startswith("mlcompat ")]
    # As GitHub starts a step.
    shell = {None: ["bash", "-e"], "bash": ["bash", "-eo", "pipefail"]}[step.get("shell")]
    variables = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    command = [*shell, "-c", step["run"].replace("uv.lock", "requirements.txt")]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    summary = (tmp_path / "summary").read_text("utf-8")
    assert verdict in summary.splitlines()[0]
    assert (tmp_path / "comment.md").read_text("utf-8") == summary


@pytest.mark.parametrize("name", GITHUB_RECIPES)
def test_workflows_and_the_github_recipes_are_clean_under_actionlint(tmp_path, name):
    if not shutil.which("actionlint"):
        pytest.skip("There is no actionlint on PATH.")
    (tmp_path / "recipe.yml").write_text(GITHUB_RECIPES[name])
    command = ["actionlint", "-config-file=.github/actionlint.yaml", *WORKFLOWS, tmp_path / "recipe.yml"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_jobs_fit_the_disks_and_caches_of_hosted_runners():
    github = yaml.safe_load(GITHUB_RECIPES["mlcompat"])
    [gitlab] = [yaml.safe_load(text)["mlcompat"] for text in RECIPES if "CI_NODE_INDEX" in text]
    builders = [job["env"] for job in workflow_jobs() if "MLCOMPAT_CACHE_SIZE" in job.get("env", {})]
    [kept] = map(parse_size, re.findall(r"env prune --to=(\w+)", str(github["jobs"]["run"])))
    for variables in (github["env"], gitlab["variables"], *builders):
        assert parse_size(variables["MLCOMPAT_CACHE_SIZE"]) + kept < parse_size("14GB")
    assert kept * len(github["jobs"]["run"]["strategy"]["matrix"]["shard"]) < parse_size("10GB")
    assert "MLCOMPAT_CACHE" not in gitlab["variables"]


RECORD = """\
record_format = 2
title = "t"
package = "torch"
source = "a test"
reported = [{ tests = ["test_reported"], signature = "E", source = "a report" }]
measured = [
    { tests = ["test_a[x y]", "test_b"], outcome = "pass", targets = ["torch==2.8"] },
    { tests = ["test_fails"], outcome = "error", signature = "Z", targets = ["torch==2.8"] },
]
"""


def test_each_new_failure_is_bisected_once_whatever_its_message_says(tmp_path):
    def failure(name, version, signature, **keys):
        keys = {"expected": False, "signature": signature, "package": "torch", "case": "c", **keys}
        target = f"torch=={version}"
        return result_from_json(result(f"test_c.py::test_{name}", target, "error", release=target, **keys))

    names = ("a", "b", "new", "fails", "reported")
    (tmp_path / "test_c.py").write_text("".join(f"def test_{name}():\n    assert 1\n" for name in names))
    (tmp_path / "test_c.toml").write_text(RECORD)
    case = load_case(tmp_path / "test_c.py", Settings(cases=tmp_path))
    oldest = load_profile("full").targets[0].version_of("torch")
    results = [
        failure("a[x y]", "2.10", "E"),
        failure("a[x y]", "2.9+cpu", "E"),
        failure("b", "2.9", "E"),
        failure("new", "3", "F", writer="torch==2.8", device="cuda"),
        failure("new", "0.1", "nothing is older"),
        failure("b", "2.9", "known", expected=True),
        failure("fails", "2.9", "another failure than the recorded one"),
        failure("reported", "2.9", "as reported"),
    ]
    searches = runpy.run_path(str(ROOT / ".github/bisect_failures.py"))["searches"]
    assert [search.arguments for search in searches(results, [case])] == [
        ["c::test_a[x y]", "--package=torch", "--from=2.8", "--to=2.9"],
        [
            "c::test_new",
            "--package=torch",
            f"--from={oldest}",
            "--to=3",
            "--writer=torch==2.8",
            "--device=cuda",
        ],
    ]
