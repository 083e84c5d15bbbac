"""A package comes from the index that uv would use, in the release that its user would expect."""

import json
import os
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from own_projects import package
from tiny_index import make_wheel

from mlcompat import api
from mlcompat.envs.listings import local_listing
from mlcompat.envs.projects.additions import read_additions
from mlcompat.questions.upgrade.ends import latest_of

pytest_plugins = ["env_runs"]


def versions(runs, spec, *words, project=None):
    environments = runs.start()
    target = environments.target(spec)
    added = read_additions(words, environments, project=project, under_test=target.decided_packages)
    environments.layers.clear()
    return environments.plan(added.to(target)).lock.versions


class TestWorkspaces:
    @pytest.fixture(autouse=True)
    def _indexes(self, project, main, extra, monkeypatch, tmp_path):
        monkeypatch.delenv("UV_NO_CONFIG")
        for name in ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"):
            monkeypatch.setenv(name, str(tmp_path))
        main.publish("dep", "9.0")
        extra.publish("dep", "1.0")

    @pytest.mark.parametrize(
        ("folder", "expected"), [("libs/app", "1.0"), ("libs/odd", "9.0"), ("out", "9.0")]
    )
    def test_only_a_member_has_the_roots_index(self, project, runs, extra, monkeypatch, folder, expected):
        workspace = '[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/odd"]\n'
        project.write("pyproject.toml", f'{workspace}[[tool.uv.index]]\nurl = "{extra.url}"')
        project.write(f"{folder}/pyproject.toml", '[project]\nname = "app"\n[tool.uv]\npackage = false')
        monkeypatch.chdir(folder)
        assert versions(runs, "dep==latest") == {"dep": expected}

    def test_the_settings_are_those_of_the_named_project(self, project, extra):
        project.write("app/pyproject.toml", f'[[tool.uv.index]]\nurl = "{extra.url}"')
        code = "import dep; print(dep.__version__)"
        assert (
            project.cli("env", "run", "dep==latest", "--project=app", "--", "python", "-c", code).stdout
            == "1.0\n"
        )

    def tie(self, project, extra, dependencies):
        index = f'[[tool.uv.index]]\nname = "own"\nurl = "{extra.url}"\nexplicit = true'
        package(project, "app", f'{dependencies}\n[tool.uv.sources]\ndep.index = "own"\n{index}')

    def test_a_target_comes_from_its_explicit_index_and_nothing_else_does(self, project, runs, main, extra):
        main.publish("other", "2.0", day="2023-01-01")
        extra.publish("other", "1.0", day="2023-01-01")
        self.tie(project, extra, 'dependencies = ["dep", "other"]')
        assert versions(runs, "dep==latest", project=project.root) == {"dep": "1.0", "other": "2.0"}

    @pytest.mark.parametrize("needs", ["dep", "dep<2"])
    def test_a_tied_package_that_only_another_needs(self, project, runs, main, extra, needs):
        main.publish("base", "1.0", requires=[needs], day="2025-01-01")
        self.tie(project, extra, 'optional-dependencies.more = ["dep"]')
        assert versions(runs, "base==1.0", project=project.root) == {"base": "1.0", "dep": "1.0"}

    def test_a_named_index_in_a_variable_is_a_mirror(self, project, runs, main, extra, monkeypatch):
        self.tie(project, extra, 'dependencies = ["dep"]')
        monkeypatch.setenv("UV_INDEX", f"own={main.url}")
        assert versions(runs, "dep==latest", project=project.root) == {"dep": "9.0"}


class TestUploadTimes:
    def page(self, project, index, name, releases, **options):
        links = ""
        for version, time in releases.items():
            file, data = make_wheel(name, version, **options)
            project.write(f"{index}/{name}/{file}", "").write_bytes(data)
            links += f'<a href="{file}"{f" data-upload-time={time}" if time else ""}>{file}</a>'
        return project.write(f"{index}/{name}/index.html", links)

    def test_they_are_in_utc_and_one_that_cannot_be_read_is_none(self, project):
        times = {"1": "2024-01-01T23:00:00.1234-05:00", "2": "2024-02-01T00:00:00Z", "3": "soon"}
        files = local_listing(self.page(project, "simple", "dep", times))
        assert [file.uploaded and file.uploaded[:10] for file in files] == ["2024-01-02", "2024-02-01", None]

    def test_on_an_html_index(self, project, runs, monkeypatch):
        self.page(project, "simple", "app", {"1.0": "2020-01-01T00:00:00Z"}, requires=["dep"])
        self.page(project, "simple", "dep", {"1.0": "2019-01-01T00:00:00Z", "2.0": "2024-01-01T00:00:00Z"})
        with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/simple")
            try:
                assert versions(runs, "app==1.0") == {"app": "1.0", "dep": "1.0"}
            finally:
                server.shutdown()

    @pytest.mark.parametrize(("needs", "expected"), [("dep", "1.0"), ("dep>=2", "2.0")])
    def test_a_late_requirement_moves_only_what_it_must(
        self, project, runs, main, monkeypatch, needs, expected
    ):
        for name in ("dep", "other"):
            main.publish(name, "1.0", day="2024-01-01")
            main.publish(name, "2.0", day="2024-06-01")
            self.page(project, "undated", name, {"1.0": None})
        main.publish("app", "1.0", day="2024-03-01", requires=["dep", "other"])
        main.publish("late", "1.0", day="2024-07-01", requires=[needs, "other"])
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", (project.root / "undated").as_uri())
        assert versions(runs, "app==1.0", "late") == {
            "app": "1.0",
            "dep": expected,
            "other": "1.0",
            "late": "1.0",
        }


class TestFinalReleases:
    def latest(self, project, runs, text):
        project.write("old.txt", text.replace(" ", "\n"))
        environments = runs.start()
        new = latest_of(environments.target("old.txt"), environments)
        return " ".join(sorted(entry.requirement for entry in new.file.entries))

    def test_latest_goes_back_on_a_choice_before_it_takes_a_prerelease(self, project, runs, main):
        for version in ("1.0", "2.0"):
            main.publish("alpha", version)
        main.publish("zeta", "1.0", requires=["alpha<2"])
        main.publish("zeta", "2.0rc1", requires=["alpha"])
        assert self.latest(project, runs, "alpha==1.0 zeta==1.0") == "alpha==1.0 zeta==1.0"
        assert versions(runs, "old.txt,zeta==2.0rc1") == {"alpha": "1.0", "zeta": "2.0rc1"}

    def test_a_pinned_prerelease_names_no_other_unless_the_package_has_only_such(self, project, runs, main):
        for name, releases in {
            "dep": "1.0 2.0rc1 2.0rc2",
            "done": "1.0rc1 1.0 2.0rc1",
            "young": "1b1 2b1",
        }.items():
            for version in releases.split():
                main.publish(name, version)
        found = self.latest(project, runs, "dep==2.0rc1 done==1.0rc1 young==1b1")
        assert found == "dep==2.0rc1 done==1.0 young==2b1"

    def test_latest_takes_no_yanked_release_but_may_keep_one(self, project, runs, main):
        for name, yanked in {"dep": "3.0", "kept": "3.0", "left": "1.0"}.items():
            for version in ("1.0", "2.0", "3.0"):
                main.publish(name, version, yanked=version == yanked)
        assert self.latest(project, runs, "dep==1.0 kept==3.0 left==1.0") == "dep==2.0 kept==3.0 left==3.0"

    def test_making_room_takes_no_prerelease(self, project, runs, main):
        for version in ("1.0", "2.0"):
            main.publish("dep", version)
            main.publish("base", version)
        main.publish("app", "1.0", requires=["dep<2", "base"])
        main.publish("app", "2.0rc1", requires=["dep", "base"])
        main.publish("app", "2.0", requires=["dep", "base>=2"])
        project.write("pins.txt", "app==1.0\nbase==1.0\ndep==1.0")
        assert versions(runs, "pins.txt,dep==2.0") == {"app": "2.0", "base": "2.0", "dep": "2.0"}

    @pytest.mark.slow
    def test_a_search_probes_yanked_releases_and_proposes_none(self, project, runs, main):
        main.mirror("pytest")
        for number in range(1, 6):
            main.publish("dep", f"{number}.0", yanked=number in (3, 4))
        project.write("old.txt", "dep==1.0")
        project.write("test_it.py", "import dep\ndef test_it(): assert dep.VERSION < (4, 0)")
        answer = json.loads(project.cli("upgrade", "--from=old.txt", "--to=latest", "--json").stdout)
        [culprit] = answer["culprits"]
        assert (culprit["last_good"], culprit["releases"]) == ({"dep": "3.0"}, {"dep": "4.0"})
        assert (culprit["yanked"], answer["proposal"]) == ({"dep": ["3.0", "4.0"]}, {"dep": "2.0"})
        assert "dep 4.0 is yanked." in project.cli("upgrade", "--from=old.txt", "--to=latest").stdout


class TestPrivatePackages:
    @pytest.fixture(autouse=True)
    def _published(self, project, runs, main, extra):
        main.mirror("pytest")
        main.publish("dep", "1.0", "OWNER = 'stranger'")
        for version in ("1.0", "2.0"):
            extra.publish("dep", version, "OWNER = 'mine'")
        project.write("test_it.py", "import dep\ndef test_it(): assert dep.VERSION < (2, 0)")

    def pylock(self, project, extra, index=""):
        file = extra.projects["dep"][0]
        wheel = (
            f'{{ url = "http://{extra.host}{file["url"]}", hashes.sha256 = "{file["hashes"]["sha256"]}" }}'
        )
        entry = f'[[packages]]\nname = "dep"\nversion = "1.0"\nwheels = [{wheel}]\n{index}'
        project.write("pylock.toml", f'lock-version = "1.0"\ncreated-by = "uv"\n{entry}')

    def test_latest_needs_the_index_that_a_pylock_does_not_name(self, project, extra, monkeypatch):
        self.pylock(project, extra)
        monkeypatch.setenv("PIP_INDEX_URL", os.environ["PIP_INDEX_URL"].replace("127.0.0.1", "localhost"))
        answer = api.upgrade("pylock.toml", "latest")
        assert (answer.verdict, "does not say which index dep" in answer.doubts[0]) == ("unknown", True)
        monkeypatch.setenv("UV_INDEX", extra.url)
        assert api.upgrade("pylock.toml", "latest").culprits[0].releases == {"dep": "2.0"}

    def test_a_saved_proposal_keeps_a_package_on_its_index(self, project, runs, extra):
        self.pylock(project, extra, f'index = "{extra.url}"')
        assert api.upgrade("pylock.toml", "latest", write="held.txt").proposal == {"dep": "1.0"}
        assert runs.value("held.txt", "dep.OWNER") == "mine"

    def test_a_proposal_that_a_lock_includes_is_an_input(self, project, main):
        main.publish("dep", "1.1")
        project.write("old.txt", "dep==1.0")
        api.upgrade("old.txt", "latest", write="held.txt")
        project.write("old.txt", "dep\n-c held.txt")
        with pytest.raises(api.UsageError, match="also an input"):
            api.upgrade("old.txt", "latest", write="held.txt")
