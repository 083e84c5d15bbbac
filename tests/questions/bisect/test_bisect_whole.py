"""A bisect judges all the tests of a file, a folder or a case, and one that did not run is not good."""

import json

import pytest
from tiny_repos import TinyRepo, project_files

HEAD = "import pytest, rungs\nV = rungs.VERSION[0]\n"


@pytest.fixture(scope="module", autouse=True)
def _published(index):
    for version in "123456":
        index.publish("rungs", version)


def code_of(**checks):
    return HEAD + "".join(f"def test_{name}():\n    assert {check}\n" for name, check in checks.items())


def bisect(project, *arguments, package="rungs", start="1"):
    done = project.cli("bisect", "--json", f"--package={package}", f"--from={start}", *arguments)
    done.json = json.loads(done.stdout)
    boundaries = done.json["boundaries"]
    done.found = [(b["before"], b["after"], b["change"]) for b in boundaries]
    done.tests = [[test.rpartition("::test_")[2] for test in b["tests"]] for b in boundaries]
    return done


@pytest.fixture(params=["file", "case", "case that pytest lists"])
def search(request, project):
    def search(code, *arguments):
        if request.param == "file":
            return bisect(project, project.write("test_it.py", code).name, *arguments)
        project.case("it", code + "pytestmark = []\n" * (request.param != "case"), package="rungs")
        return bisect(project, "it", *arguments)

    return search


@pytest.mark.slow
def test_it_is_fixed_only_where_the_last_test_is(search):
    done = search(code_of(soon="V > 1", slow="V > 4", fine="V"))
    assert (done.returncode, done.found) == (0, [("1", "2", "changed"), ("4", "5", "fixed")])
    assert done.tests == [["soon"], ["slow"]]
    assert {probe["version"] for probe in done.json["probes"] if probe["outcome"] == "pass"} == {"5", "6"}


def test_each_break_is_found_and_tests_that_break_together_share_one(search):
    done = search(code_of(late="V < 5", early="V < 3", twin="V <= 4"))
    assert (done.returncode, done.found) == (0, [("2", "3", "broke"), ("4", "5", "broke")])
    assert done.tests == [["early"], ["late", "twin"]]
    assert done.stderr.count("following") == 2


@pytest.mark.slow
def test_it_is_not_fixed_while_another_test_always_fails(search):
    done = search(code_of(soon="V > 1", never="not V"))
    assert done.found == [("1", "2", "changed")]
    assert "Failing at both ends" in done.json["note"]
    assert "test_never" in done.json["note"]


@pytest.mark.slow
def test_a_release_where_only_another_test_fails_is_not_good(search):
    code = code_of(late="V < 5", between="V not in (3, 4)")
    done = search(code)
    assert (done.found, done.json["boundaries"][0]["untested"]) == ([("2", "5", "broke")], ["3", "4"])
    assert search(code, "--all").found == [("2", "3", "broke"), ("4", "5", "broke"), ("4", "5", "changed")]


def test_a_test_that_no_longer_runs_is_not_a_pass(search):
    done = search(code_of(fine="V", fading="V < 4 or pytest.skip('gone')"))
    assert (done.returncode, done.found, "6 cannot be judged: gone" in done.json["note"]) == (3, [], True)


def test_a_failing_test_that_one_end_skips_leaves_the_rest_found_but_unknown(search):
    done = search(code_of(late="V < 5", young="V < 3 and pytest.skip('too old')"))
    assert (done.returncode, done.found) == (3, [("4", "5", "broke")])
    assert "test_young: 1 cannot be judged: too old" in done.json["note"]


@pytest.mark.parametrize("is_case", [False, True])
@pytest.mark.slow
def test_to_be_collected_is_not_yet_to_pass(project, is_case):
    code = code_of(it="V == 3") + "pytestmark = []\n[0, 0, 0, 0, 0, 0][V] if V > 1 else 1 / 0\n"
    project.case("it", code, package="rungs")
    project.write("test_it.py", code)
    done = bisect(project, "it" if is_case else "test_it.py", "--all")
    assert [p["version"] for p in done.json["probes"] if p["outcome"] == "pass"] == ["3"]
    assert ("2", "3", "fixed") in done.found


@pytest.mark.parametrize("start", [["pytest"], ["python", "-m", "pytest"]])
def test_pytest_as_a_command_is_judged_by_its_tests(project, start):
    project.write("test_it.py", code_of(fine="V", late="V != 4 or pytest.skip(), V\n    assert V < 4"))
    assert bisect(project, "--", *start, "-q", "test_it.py").found == [("3", "5", "broke")]


def test_match_chooses_among_the_tests(project):
    project.write("test_it.py", code_of(early="V < 3", late="V < 5"))
    done = bisect(project, "test_it.py", "--match=test_late")
    assert (done.returncode, done.found) == (0, [("4", "5", "broke")])


def test_an_expected_failure_keeps_nothing_from_being_fixed(project):
    project.write("test_it.py", code_of(soon="V > 1") + "@pytest.mark.xfail\ndef test_x():\n    assert V < 2")
    assert bisect(project, "test_it.py").found == [("1", "2", "fixed")]


@pytest.mark.parametrize("start", ["1.0", "v1.0"])
@pytest.mark.slow
def test_two_commits_of_one_release(project, index, tmp_path, start):
    name = f"pair{len(start)}"
    (tmp_path / "clone").mkdir()
    repo, module = TinyRepo(tmp_path / "clone"), f"src/{name}/__init__.py"
    repo.commit("Start", project_files(name) | {module: "A = B = 1"})
    repo.release(index, name, "1.0")
    guilty = [repo.commit("Break", {module: text}) for text in ("A, B = 1, 0", "A = B = 0")]
    repo.release(index, name, "2.0")
    project.write("test_it.py", f"from {name} import *\ndef test_a(): assert A\ndef test_b(): assert B")
    done = bisect(project, "test_it.py", f"--repo={repo.path}", package=name, start=start)
    assert ([after for _, after, _ in done.found], done.tests) == (guilty, [["b"], ["a"]])
