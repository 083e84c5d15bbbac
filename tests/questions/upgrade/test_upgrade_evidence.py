"""`mlcompat upgrade` blames and holds back no more than its runs show, on tiny wheels."""

import json

import pytest
from own_projects import package


@pytest.fixture(scope="module", autouse=True)
def _packages(index):
    for number in (1, 2, 3, 4):
        for name in ("ev-client", "ev-maths", "ev-server"):
            index.publish(name, f"{number}.0")


def upgrade(project, check, *, to="new.txt"):
    imports = "import ev_client as client, ev_maths as maths, ev_server as server"
    project.write("test_it.py", f"{imports}\ndef test_it():\n    assert {check}\n")
    for name, version in (("old.txt", "1.0"), ("new.txt", "4.0")):
        project.write(name, "\n".join(f"ev-{each}=={version}" for each in ("client", "maths", "server")))
    answer = json.loads(project.cli("upgrade", "--from=old.txt", f"--to={to}", "--json").stdout)
    return [culprit["releases"] for culprit in answer["culprits"]], answer


@pytest.mark.slow
def test_packages_that_only_need_each_other_are_let_go(project):
    blamed, answer = upgrade(project, "client.VERSION == server.VERSION and maths.VERSION < (3,)")
    assert (blamed, answer["also_held"]) == ([{"ev-maths": "3.0"}], [])
    assert answer["proposal"] == {"ev-client": "4.0", "ev-maths": "2.0", "ev-server": "4.0"}


@pytest.mark.slow
def test_where_they_are_guilty_their_releases_are_searched_in_step(project):
    blamed, answer = upgrade(project, "client.VERSION == server.VERSION < (4,)")
    assert blamed == [{"ev-client": "4.0", "ev-server": "4.0"}]
    assert answer["proposal"] == {"ev-client": "3.0", "ev-maths": "4.0", "ev-server": "3.0"}


@pytest.mark.slow
def test_no_proposal_goes_below_the_projects_floor(project):
    package(project, more='dependencies = ["ev-maths>=3"]', code="")
    blamed, answer = upgrade(project, "maths.VERSION < (3,)")
    assert (blamed, answer["proposal"]) == ([{"ev-maths": "3.0"}], None)
    done = project.cli("upgrade", "--from=old.txt", "--to=new.txt", "--write=held.txt")
    assert "the project requires ev-maths>=3" in done.stdout
    assert not (project.root / "held.txt").exists()


@pytest.mark.slow
def test_a_proposal_for_the_latest_releases_keeps_to_the_caps_that_apply(project):
    package(project, more="""dependencies = ["ev-client<3", "ev-server<2; os_name == 'nt'"]""", code="")
    _, answer = upgrade(project, "maths.VERSION < (4,)", to="latest")
    assert answer["proposal"].items() >= {"ev-client": "2.0", "ev-maths": "3.0", "ev-server": "4.0"}.items()
