"""No password or token is shown or stored, whatever it holds and wherever it was given."""

import json
import random
import shlex
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlcompat.support import secrets
from mlcompat.support.secrets import remember_secrets, without_secrets

pytest_plugins = ["env_runs"]

#: Each half of a password below, so that a part of one is noticed too.
MARKS = ("Zq7Left", "Zq7Right")
AWKWARD = "Zq7Left@:%z '\"Zq7Right"


@pytest.fixture(autouse=True)
def _nothing_known(monkeypatch):
    monkeypatch.setattr(secrets, "_known", {})


def assert_hidden(done, cache):
    stored = [path for path in cache.rglob("*") if path.is_file() and not path.is_symlink()]
    for mark in MARKS:
        assert mark not in done.output
        assert [path for path in stored if mark.encode() in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("at https://me@corp.com:pw@x.org/simple.", "at https://***@x.org/simple."),
        ("https://me:p/w#?@x.org/simple", "https://***@x.org/simple"),
        ("https://me:p/w@nexus/simple", "https://***@nexus/simple"),
        ("git+https://token@x.org/o/r@v1.2", "git+https://***@x.org/o/r@v1.2"),
        ("(https://x.org/a.whl?v=2&X-Amz-Signature=abc)", "(https://x.org/a.whl?v=2&X-Amz-Signature=***)"),
        ("http://a:b@x.org,http://c:d@y.org", "http://***@x.org,http://***@y.org"),
    ],
)
def test_an_unknown_secret_is_masked_by_its_place(text, expected):
    assert without_secrets(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "git+https://x.org/o/r@v1.2",
        "git+ssh://git@x.org/o/r@main",
        "https://x.org/users/me@corp.com/simple",
        "http://nexus:8081/feed@Local/simple",
        "file:///home/me@corp.com/a.whl",
        "see https://x.org and write to me@corp.com",
    ],
)
def test_text_without_a_secret_stays(text):
    remember_secrets(text)
    assert without_secrets(text) == text


@given(st.text("a1.@/:#%?&= '\"\\é[]", max_size=6), st.sampled_from(["me:", "me@corp.com:", "a b:", ""]))
def test_a_known_secret_is_masked_in_every_spelling(middle, user):
    secrets._known.clear()
    password = middle.join(MARKS)
    url = f"https://{user}{password}@x.org/simple"
    remember_secrets(f"--index-url={url}")
    encoded = f"https://{user}{quote(password, safe='')}@x.org/simple"
    for text in (url, encoded, repr(url), json.dumps(url), shlex.quote(url), f"token {password} was refused"):
        assert "Zq7" not in without_secrets(text)


def test_a_short_password_is_masked_only_in_its_url():
    remember_secrets("https://me:1 2@x.org")
    assert without_secrets("https://me:1 2@x.org has 1 2") == "https://***@x.org has 1 2"


@pytest.mark.parametrize("place", ["flag", "variable", "pip.conf", "uv.toml", "settings", "file", "with"])
def test_a_login_works_and_is_neither_shown_nor_stored(runs, project, main, extra, monkeypatch, place):
    main.publish("app", "1.0", requires=["core"])
    extra.publish("app", "1.0", requires=["core"])
    extra.publish("core", "1.0")
    extra.login = f"me@corp.com:{AWKWARD}"
    url, flags = f"http://{extra.login}@{extra.host}/simple", []
    if place == "flag":
        flags = [f"--index-url={url}"]
    elif place == "variable":
        monkeypatch.setenv("UV_INDEX", url)
    elif place == "pip.conf":
        monkeypatch.setenv("PIP_CONFIG_FILE", str(project.write(place, f"[global]\nextra-index-url = {url}")))
    elif place == "uv.toml":
        monkeypatch.setenv("UV_CONFIG_FILE", str(project.write(place, f"index-url = {json.dumps(url)}")))
    elif place == "settings":
        project.write("pyproject.toml", f"[tool.mlcompat]\nindex-url = {json.dumps(url)}")
    elif place == "file":
        project.write("more.txt", f"--extra-index-url {shlex.quote(url)}\ncore")
        flags = ["--with=-r more.txt"]
    else:
        flags = [f"--with=core @ http://{extra.login}@{extra.host}/files/core-1.0-py3-none-any.whl"]
    done = project.cli("env", "build", "app==1.0", *flags)
    assert done.returncode == 0, done.output
    assert_hidden(done, runs.cache)
    extra.login = "somebody:else"
    monkeypatch.setenv("MLCOMPAT_CACHE", str(runs.cache / "cold"))
    done = project.cli("env", "build", "app==1.0", *flags)
    assert done.returncode == 3
    assert_hidden(done, runs.cache)


@pytest.mark.parametrize("place", ["index", "with"])
def test_a_token_in_a_query_is_not_stored_with_a_shared_wheel(runs, project, main, extra, place):
    extra.query = f"token={MARKS[0]}"
    extra.publish("big", "1.0", "pass", files={"big/data": random.Random(0).randbytes(11 * 10**6)})
    file = extra.projects["big"][0]
    file["url"] += f"?{extra.query}"
    main.publish("app", "1.0")
    if place == "index":
        done = project.cli("env", "build", "big==1.0", f"--index-url={extra.url}?{extra.query}")
    else:
        done = project.cli("env", "build", "app==1.0", f"--with=http://{extra.host}{file['url']}")
    assert done.returncode == 0, done.output
    assert_hidden(done, runs.cache)


@pytest.mark.parametrize("separator", ["/", "#", "?", "@x/"])
def test_a_password_that_hides_the_host_is_refused_with_the_fix(runs, project, main, separator):
    done = project.cli(
        "env", "build", "a==1", f"--index-url=http://me:{separator.join(MARKS)}@{main.host}/simple"
    )
    assert (done.returncode, main.requests) == (2, [])
    assert "%2F" in done.stderr
    assert_hidden(done, runs.cache)


def test_mistakes_around_a_password_do_not_show_it(runs, project, main, monkeypatch):
    done = project.cli("env", "build", "a==1", f"--index-url=me:{MARKS[0]}@{main.host}/simple")
    assert "must be a URL" in done.stderr
    assert_hidden(done, runs.cache)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(project.write("pip.conf", f"[global]\n{MARKS[0]}")))
    done = project.cli("env", "build", "a==1")
    assert "pip.conf:2" in done.stderr
    assert_hidden(done, runs.cache)
