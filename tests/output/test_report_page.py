"""The report's page in a real browser."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from report_rows import COMMITS, MARKUP, OTHER_TARGETS, on_python, result, sharded, with_contents, write

from mlcompat.cli import main

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
COMMAND = "mlcompat run '--test=a  b' --target=torch==2.6.0"
ROWS = [
    result(outcome="error", expected=False, signature=MARKUP, workaround="Save to a file.", command=COMMAND),
    result("test_b", outcome="wrong", signature="assert bfloat16 survives"),
    result("test_c"),
    result(target="paddle==3.0.0", outcome="crash", case="predict"),
    result(target="paddle==3.0.0", outcome="unavailable", case="gather", reported="CUDA error(700)"),
    result(case="across", writer="torch==1.13.1", params={"format": "pt2"}),
]
PHONE = {"viewport": {"width": 375, "height": 700}, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None)
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("There is no chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of some results. It must log no error, raise no alert and load nothing."""
    problems, contexts = [], []
    path = tmp_path / "报告 1.html"

    def run(rows, *arguments, address="", **options):
        main(["report", str(write(tmp_path / "r.jsonl", rows)), f"--html={path}", *arguments])
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or problems.append(request))
        page.goto(address or path.as_uri())
        return page

    yield run
    for context in contexts:
        context.close()
    assert not problems


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(f"{selector}:visible").all_inner_texts()]


def facts(page):
    """Those of the panel's first test."""
    return dict(zip(texts(page, "dialog dt"), texts(page, "dialog dd"), strict=True))


def copied_command(page):
    page.locator(".copy").first.click()
    page.get_by_text("Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def test_what_is_unexpected_comes_first(show):
    page = show(ROWS)
    assert texts(page, "h1") == ["! 1 unexpected result"]
    sections = page.locator("section").evaluate_all("all => all.map(section => section.id)")
    assert sections == ["unexpected", "releases", "writers"]
    assert texts(page, "#unexpected li") == [f"✕ error save on torch 2.6.0 test test_a {MARKUP}"]


def test_a_missing_shard_is_not_green(show):
    one, two = sharded([result()], [result("test_b")])
    whole, part = show(one + two), show(one)
    assert "Nothing came from shard 2/2" in texts(part, ".gap")[0]
    colour = "heading => getComputedStyle(heading).color"
    assert part.locator("h1").evaluate(colour) != whole.locator("h1").evaluate(colour)


def test_a_cell_opens_signature_workaround_and_command(show):
    page = show(ROWS)
    page.locator("#releases tr", has_text="save").locator(".cell").press("Enter")
    assert texts(page, "dialog summary .chip") == ["✕ error", "≠ wrong", "✓ pass"]
    assert (facts(page)["Signature"], facts(page)["Workaround"]) == (MARKUP, "Save to a file.")
    assert copied_command(page) == COMMAND
    page.keyboard.press("Escape")
    assert not page.locator("dialog").is_visible()


def test_filters_recount_the_cells(show):
    page = show(ROWS)
    everything = texts(page, ".cell")
    page.select_option("#framework", "paddle")
    assert texts(page, "h3") == ["paddle cases"]
    page.select_option("#show", "reported")
    assert texts(page, ".cell") == ["○ not run ? reported"]
    page.select_option("#framework", "")
    page.select_option("#show", "")
    page.fill("#text", " BFloat16  2.6.0")
    assert texts(page, ".cell") == ["≠ wrong 1 1 unexpected and 1 more hidden"]
    assert texts(page, "#matched") == [
        "1 of 6 results shown; 1 unexpected, 1 known failure and 3 more hidden"
    ]
    page.locator(".cell:visible").click()
    assert texts(page, "dialog .name") == ["test_b"]
    page.get_by_role("button", name="Show all").click()
    assert texts(page, "dialog .name") == ["test_a", "test_b", "test_c"]
    page.get_by_text("Close").click()
    page.fill("#text", "(.*")
    assert texts(page, "main > *") == ["No result matches the filters."]
    page.get_by_role("button", name="Clear filters").click()
    assert (texts(page, ".cell"), page.input_value("#text"), texts(page, "#matched")) == (everything, "", [])


def test_the_text_filter_searches_all_that_the_page_shows(show):
    tokenizer = {"case": "lower", "title": "A BERT tokenizer forgets its case"}
    failure = {"case": "lower", "title": "The default changed", "workaround": "Pass do_lower_case."}
    page = show(
        [
            result(**tokenizer),
            result("test_b", outcome="wrong", signature="assert same", **failure),
            result(target="torch==2.7.0", outcome="crash", **failure),
            result("conformance/test_values.py::test_round_trip", params={"format": "pt2"}),
            result(
                case="other", kind="regression", commits=COMMITS, inferred=True, environment={"python": "3.9"}
            ),
        ]
    )
    other = ["✓ pass ~ inferred"]
    expected = {
        # The failures have their cause's title, and the line's heading has the case's.
        "BERT tokenizer": ["≠ wrong 1 ✓ pass 1", "↯ crash"],
        "do_lower_case": ["≠ wrong 1 1 hidden", "↯ crash"],
        "BERT ✓": ["✓ pass 1 1 known failure hidden", "1 known failure hidden"],
        "known cras": ["1 known failure and 1 more hidden", "↯ crash"],
        "torch conformance round trip · pt2": ["✓ pass"],
        **dict.fromkeys(["inferred", "python 3.9", "Rewrite save", "b2b2b2"], other),
    }
    for words, cells in expected.items():
        page.fill("#text", words)
        assert texts(page, ".cell") == cells, words


def test_the_totals_filter(show):
    page = show(ROWS)
    total = page.locator("#totals").get_by_role("button", name="known crash")
    total.click()
    assert (texts(page, ".cell"), total.get_attribute("aria-pressed")) == (["↯ crash"], "true")
    total.click()
    assert len(texts(page, ".cell")) == 5


def test_a_link_a_reload_and_back_keep_the_filters_and_the_open_cell(show):
    def view(page):
        return (
            page.input_value("#framework"),
            page.input_value("#text"),
            texts(page, "tbody .name"),
            texts(page, "#panel-title"),
        )

    page = show(ROWS)
    views = [view(page)]
    page.select_option("#framework", "paddle")
    views.append(view(page))
    page.locator("#text").press_sequentially("pre d")
    views.append(view(page))
    page.locator(".cell:visible").click()
    opened = ("paddle", "pre d", ["predict"], ["regressions/x/test_predict.py 1 test"])
    assert view(page) == opened
    page.reload()
    assert view(page) == opened
    # The link outlives the run: here the cell has other neighbours.
    assert view(show([result(target="paddle==2.0", case="a"), *ROWS], address=page.url)) == opened
    link = page.url
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "cell=" not in url)
    for earlier in [opened, *reversed(views)]:
        page.go_back()
        assert view(page) == earlier
    stale = show([result(case="predict")], address=link)
    assert view(stale) == ("", "pre d", ["predict"], [])
    assert "does not have" in texts(stale, "#no-cell")[0]


def test_the_header_says_what_is_known_and_lists_all_that_is_missing(show):
    one, two = with_contents(
        [result(outcome="error")], [result(target="torch==1", case=f"c{n:02}") for n in range(30)]
    )
    assert texts(show(one + two), "h1") == ["✓ Everything is as expected: 1 known failure, none new"]
    page = show(one)
    assert "Nothing came from torch==1" in texts(page, ".gap")[1] and "c29" not in texts(page, ".gap")[1]
    page.get_by_text("All the names").click()
    assert "c29" in texts(page, ".gap")[1]


def test_kinds_commits_devices_and_other_targets_are_shown(show):
    keys = {"package": "oneflow", "release": "oneflow==0.9.0", "kind": "regression", "commits": COMMITS}
    rows = [result(target=target, **keys) for target in ["oneflow==0.9.0", *OTHER_TARGETS]]
    page = show(
        [*rows, *(result(target="oneflow==0.9.0", case="a", kind="bug", device=d) for d in ("cpu", "cuda"))]
    )
    assert texts(page, "thead .name") == ["0.9.0", *sorted(OTHER_TARGETS)]
    assert texts(page, "tbody th") == [
        "save CPU regression broke in a1a1a1a1a1, fixed in b2b2b2b2b2",
        "a CPU bug",
        "a CUDA bug",
    ]
    page.select_option("#kind", "regression")
    assert texts(page, ".cell") == ["✓ pass"] * 4
    page.locator(".cell").first.click()
    assert facts(page)["Commits"].startswith(f"broke in {'a1' * 20} (2023-01-05): Rewrite save")
    assert page.locator("dialog a").get_attribute("href") == "https://example.org/1"


def test_cells_have_names_and_the_keyboard_skips_between_tables(show):
    page = show(ROWS)
    tree = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]
    names = {" ".join(node["name"]["value"].split()) for node in tree if node["role"]["value"] == "button"}
    assert "torch cases save 2.6.0 1 unexpected error 1 known wrong 1 pass" in names
    assert "torch pt2 written by 1.13.1 2.6.0 pass" in names
    page.locator(".skip").first.press("Enter")
    page.keyboard.press("Tab")
    expect(page.locator("article", has_text="torch cases").locator(".skip")).to_be_focused()
    page.select_option("#framework", "torch")
    page.get_by_text("Go to a table").click()
    assert texts(page, "#contents a") == ["torch cases", "torch pt2"]
    page.get_by_role("link", name="torch pt2").click()
    expect(page.locator("#writers h3")).to_be_focused()
    assert page.url.endswith("#framework=torch")


@pytest.mark.parametrize("device", [PHONE, {}], ids=["phone", "desktop"])
def test_nothing_is_out_of_sight_in_a_box_and_a_cells_case_stays_in_view(show, device):
    rows = [result(target=f"torch==2.{n}.0", case=case) for n in range(60) for case in "abc"]
    rows += [result(target=OTHER_TARGETS[1], package="torch", case=n, expected=False) for n in range(15)]
    page = show(rows, **device)
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    scrolling = "all => all.filter(box => getComputedStyle(box).overflow !== 'visible').length"
    assert page.locator("main *:not(button)").evaluate_all(scrolling) == 0
    line = page.locator("tbody tr").last
    line.locator(".cell").last.scroll_into_view_if_needed()
    expect(line.locator("th")).to_be_in_viewport(ratio=1)
    assert "2.59.0" in line.locator(".cell").last.evaluate(
        "cell => getComputedStyle(cell, '::before').content"
    )


def test_using_the_bar_does_not_move_the_page(show):
    page = show([result(case=number) for number in range(100)])
    page.evaluate("scrollTo(0, 1500)")
    page.get_by_text("Go to a table").press("Enter")
    page.locator("#text").press_sequentially("torch")
    assert page.evaluate("scrollY") >= 1500


@pytest.mark.slow
def test_a_cells_copied_command_gives_that_cells_result(show, project):
    code = """
        import pytest, tiny

        @pytest.fixture
        def written(tmp_path):
            (tmp_path / "sum").write_text(str(tiny.add(1, 2)))
            return tmp_path

        def test_read(written):
            assert (written / "sum").read_text() == "3"
    """
    project.case("cross", code, 'writers = ["tiny==1.0", "tiny==3.0"]')
    code = """
        import pytest, tiny

        @pytest.mark.parametrize("name", ["it's $a b"])
        def test_add(name):
            assert tiny.add(1, 2) == 3
    """
    project.case("add", code)
    page = show(project.pytest("--target=tiny==1.0", "--target=tiny==3.0").rows)
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    cells = {
        "tiny cases add 3.0 unexpected wrong": ("tiny==3.0", None, "wrong"),
        "tiny cross written by 3.0 1.0 unexpected wrong": ("tiny==1.0", "tiny==3.0", "wrong"),
        "tiny cross written by 1.0 3.0 pass": ("tiny==3.0", "tiny==1.0", "pass"),
    }
    for name, expected in cells.items():
        page.get_by_role("button", name=name, exact=True).click()
        subprocess.run(f"{copied_command(page)} --results=again.jsonl", shell=True, env=variables)
        [again] = map(json.loads, Path("again.jsonl").read_text().splitlines())
        assert (again["target"], again["writer"], again["outcome"]) == expected
        assert again["signature"] == facts(page).get("Signature")
        page.get_by_text("Close").click()


def test_marks_differ_without_colour(show):
    page = show(ROWS)
    page.locator("#legend summary").click()
    looks = page.locator("#legend .chip").evaluate_all(
        "all => all.map(chip => getComputedStyle(chip, '::before').content + chip.innerText)"
    )
    assert len(set(looks)) == len(looks) == 16


def test_markup_in_any_key_stays_text(show, tmp_path):
    keys = (
        "target",
        "writer",
        "signature",
        "message",
        "package",
        "title",
        "workaround",
        "reported",
        "kind",
    )
    row = result(MARKUP, outcome="error", expected=False) | dict.fromkeys([*keys, "case", "command"], MARKUP)
    row |= {"params": {"format": MARKUP}, "raised": [MARKUP], "environment": {MARKUP: MARKUP}}
    row["commits"] = [dict.fromkeys(COMMITS[0], MARKUP), COMMITS[0] | {"source": "javascript:alert(1)"}]
    baseline = write(tmp_path / "<img>.jsonl", [row | {"signature": f"{MARKUP} before"}])
    page = show([row], f"--baseline={baseline}")
    page.select_option("#framework", MARKUP)
    page.locator("#writers .cell").click()
    assert texts(page, "dialog pre") == [MARKUP] * 4
    assert texts(page, "#changes code") == [f"was: {MARKUP} before", MARKUP]
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.locator("dialog a").count() == 0


def test_a_large_cell_opens_a_page_at_a_time_with_the_worst_first(show):
    page = show([result(f"test_{n:04}", outcome="pass" if n < 2999 else "crash") for n in range(3000)])
    page.locator(".cell").click()
    assert page.locator("dialog .name").first.inner_text() == "test_2999"
    page.get_by_text("Show more (2,900 left)").click()
    assert page.locator("dialog details").count() == 200


def test_a_long_table_is_folded_until_a_filter_narrows_it(show):
    page = show(
        [result(case=f"case_{n:03}") for n in range(400)]
        + [result("test_b", case="case_000", outcome="crash")]
    )
    assert texts(page, "tbody th") == []
    page.fill("#text", "case_399")
    assert texts(page, "tbody th") == ["case_399"]
    page.fill("#text", "pass")
    page.get_by_text("A long table").click()
    expect(page.locator(".cell").first).to_contain_text("1 known failure hidden")


def test_the_tables_need_no_script(show):
    assert texts(show(ROWS, java_script_enabled=False), ".cell") == texts(show(ROWS), ".cell")


@pytest.mark.parametrize(("command", "how"), [("test", signal.SIGTERM), ("run", signal.SIGKILL)])
def test_an_interrupted_run_names_what_never_ran(show, project, tmp_path, capsys, command, how):
    started = tmp_path / "started"
    code = f"""
        import time, tiny

        def test_first():
            assert tiny.VERSION

        def test_hangs():
            if tiny.VERSION == (3, 0):
                open("{started}", "w").close()
                time.sleep(600)
            assert tiny.VERSION

        def test_last():
            assert tiny.VERSION
    """
    if command == "test":
        project.write("test_a.py", code)
    else:
        project.case("a", code)
    results = project.root / "cut.jsonl"
    process = project.start(command, *(f"--target=tiny=={n}.0" for n in (1, 3, 4)), f"--results={results}")
    while not (started.exists() and results.read_text().count("\n") == 4):
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    process.send_signal(how)
    process.wait()
    page = show(list(map(json.loads, results.read_text().splitlines())), "--markdown=-")
    assert texts(page, "h1") == ["? The run is incomplete"]
    markdown, terminal = capsys.readouterr()
    for lines in (texts(page, ".gap"), markdown.replace("\\", "").splitlines(), terminal.splitlines()):
        named = {
            re.search(r"tiny==\d", line)[0]: re.findall(r"test_a\.py::test_(\w+)", line)
            for line in lines
            if "never ran" in line
        }
        assert named == {"tiny==3": ["hangs", "last"], "tiny==4": ["first", "hangs", "last"]}


def columns(page, section="#releases"):
    """The heads of a section's tables, and for each cell the head that it stands under."""
    under = """all => all.map(cell => {
        const x = cell.getBoundingClientRect().left + 5;
        const heads = [...cell.closest("table").tHead.rows[0].cells];
        return heads.find(head => head.getBoundingClientRect().right > x).innerText;
    })"""
    heads = page.locator(f"{section} .cell:visible").evaluate_all(under)
    return texts(page, f"{section} thead th + th"), [" ".join(head.split()) for head in heads]


def test_choosing_a_release_hides_the_other_columns(show):
    releases = ["paddle==2.6.2", "paddle==3.3.1", "paddle==3.10.0"]
    rows = [result(target=reader, writer=writer) for reader in releases for writer in releases]
    page = show([*rows, result(target=releases[2], case="late"), result()])
    everything = columns(page)
    offered = page.locator("#release option").all_text_contents()[1:]
    assert offered == ["paddle 2.6.2", "paddle 3.3.1", "paddle 3.10.0", "torch 2.6.0"]
    assert not page.locator("#python").is_visible()
    page.select_option("#release", "paddle==3.3.1")
    assert columns(page) == (["3.3.1"], ["3.3.1"])
    assert columns(page, "#writers") == (["3.3.1"], ["3.3.1"] * 3)
    assert texts(page, "#matched") == ["3 of 11 results shown; 8 hidden"]
    page.select_option("#release", "paddle==3.10.0")
    page.reload()
    assert columns(page) == (["3.10.0"], ["3.10.0"] * 2)
    page.select_option("#framework", "paddle")
    assert page.input_value("#release") == "paddle==3.10.0"
    page.select_option("#framework", "torch")
    assert (page.input_value("#release"), columns(page)) == ("", (["2.6.0"], ["2.6.0"]))
    page.get_by_role("button", name="Clear filters").click()
    assert columns(page) == everything


def test_a_release_and_a_python_are_chosen_apart(show):
    rows = [on_python(python, f"torch==2.{n}.0") for python in ("3.10", "3.9") for n in (10, 9)]
    page = show([*rows, on_python("3.10", "torch==2.10.0", "error", case="late", expected=False)])
    heads = ["2.9.0 Python 3.9", "2.9.0 Python 3.10", "2.10.0 Python 3.9", "2.10.0 Python 3.10"]
    assert columns(page) == (heads, [heads[3], *heads])
    assert page.locator("#python option").all_text_contents()[1:] == ["Python 3.9", "Python 3.10"]
    page.select_option("#python", "3.10")
    assert columns(page) == (heads[1::2], [heads[3], *heads[1::2]])
    page.select_option("#release", "torch==2.9.0")
    assert (columns(page), texts(page, "#unexpected li")) == (([heads[1]], [heads[1]]), [])
    page.select_option("#python", "")
    assert columns(page) == (heads[:2], heads[:2])


def test_the_search_knows_marks_and_phrases_and_the_count_is_of_all_that_is_shown(show, tmp_path):
    rows = [
        result(case="skipped", outcome="unavailable"),
        result(case="title", title="It does not  load; run it again"),
        result(case="other", title="Do not save", outcome="error"),
        result(case="other", title="Do not save", outcome="error", target="torch==2.7.0"),
    ]
    earlier = [*rows[:2], result(case="other"), result(case="other", target="torch==2.7.0")]
    baseline = write(tmp_path / "b.jsonl", [*earlier, result(case="dropped")])
    page = show(rows, f"--baseline={baseline}")
    expected = {
        "not run": (["skipped"], [], "1 of 4 results shown"),
        "run not": (["skipped", "title"], [], "2 of 4 results shown"),
        "mlcompat": ([], [], "0 of 4 results shown"),
        '"not load" again': (["title"], [], "1 of 4 results shown"),
        "“Not Load”": (["title"], [], "1 of 4 results shown"),
        '"not lo': (["title"], [], "1 of 4 results shown"),
        '"load not"': ([], [], "0 of 4 results shown"),
        "broke": ([], ["broke"], "2 of 4 results shown"),
        "2.7.0": (["other"], ["broke"], "1 of 4 results shown"),
        "dropped": ([], ["gone"], "1 result that only the baseline has, and 0 of 4 results shown"),
    }
    for words, shown in expected.items():
        page.fill("#text", words)
        count = texts(page, "#matched")[0].partition(";")[0]
        assert (texts(page, "tbody .name"), texts(page, ".lead strong"), count) == shown, words


def is_uncovered(locator):
    """Whether it is in the window, with nothing on top of it."""
    return locator.evaluate("""part => {
        const { x, y, width, height } = part.getBoundingClientRect();
        return part.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")


def test_filtering_while_scrolled_down_shows_the_first_match(show):
    page = show([result(case=f"{n:03}", outcome="error" if n % 2 else "pass") for n in range(200)])
    for narrow in (lambda: page.fill("#text", "error"), lambda: page.select_option("#show", "pass")):
        page.get_by_role("button", name="Clear filters").dispatch_event("click")
        page.evaluate("scrollTo(0, 5000)")
        narrow()
        assert is_uncovered(page.locator("tbody th:visible").first)


def test_a_double_click_counts_once_and_escape_closes_the_list_of_tables(show):
    page = show([*ROWS, *(result(target=f"torch==2.{n}.1") for n in range(5))])
    cells = page.locator("article", has_text="torch cases").locator("tr", has_text="save").locator(".cell")
    # The panel opens beside the first cell, and over the last.
    for cell in (cells.first, cells.last):
        cell.dblclick()
        assert page.locator("dialog[open] details[open]").count() == 1
        assert page.evaluate("getSelection().toString()") == ""
        # Behind the panel, this is another cell.
        cells.first.evaluate("cell => cell.scrollIntoView()")
        box = cells.first.bounding_box()
        page.mouse.dblclick(box["x"] + 5, box["y"] + 5)
        assert not page.locator("dialog").is_visible()
    page.locator("#totals").get_by_role("button", name="known crash").dblclick()
    assert page.input_value("#show") == "known crash"
    page.get_by_text("Go to a table").dblclick()
    page.get_by_role("link", name="paddle cases").press("Escape")
    assert texts(page, "#contents a") == []
    expect(page.get_by_text("Go to a table")).to_be_focused()


def test_a_link_says_which_of_its_filters_are_not_used(show):
    page = show(ROWS)
    address = page.url
    unknown = {
        "framework=jax": "framework “jax”",
        "release=torch%3D%3D9": "release “torch==9”",
        "python=3.7&kind=bug": "Python “3.7” and no kind “bug”",
        "show=%3Cimg%3E": "mark “<img>”",
        "constructor=x": "filter “constructor”",
    }
    for part, words in unknown.items():
        page.goto(f"{address}#text=predict&{part}")
        expect(page.locator("#no-filter")).to_contain_text(f"This report has no {words}, so")
        assert (len(texts(page, "#no-filter")), texts(page, "tbody .name")) == (1, ["predict"])
    page.select_option("#framework", "paddle")
    assert (page.url, texts(page, "#no-filter")) == (f"{address}#text=predict&framework=paddle", [])


def test_a_claim_says_what_this_run_found_and_links_only_its_web_sources(show):
    claims = (
        "E: see https://example.org/in-signature (<3, https://example.org/a_(b)); "
        f"{MARKUP} (any release, javascript:alert(1)); F (>=2,<3, http://example.org/2)"
    )
    titles = {
        "error": "Reported, and it failed here",
        "pass": "Reported, but it passed here",
        "unavailable": "Reported, not measured",
    }
    page = show([result(case=outcome, outcome=outcome, reported=claims, kind="bug") for outcome in titles])
    meaning = "it is wrong, and no earlier release is known to be right"
    for cell, title in zip(page.locator(".cell").all(), titles.values(), strict=True):
        cell.click()
        assert (facts(page)[title], facts(page)["Kind"]) == (claims, f"bug: {meaning}")
        links = page.locator("dialog a").evaluate_all("all => all.map(link => link.href)")
        assert links == ["https://example.org/a_(b)", "http://example.org/2"]
        page.get_by_text("Close").click()
    page.get_by_text("All marks and kinds").click()
    assert texts(page, "#legend div")[-1] == f"bug {meaning}"


def test_on_a_phone_the_filters_stay_in_view_and_are_whole(show):
    page = show([on_python("3.10", case=n, kind="breaking-change") for n in range(60)], **PHONE)
    page.evaluate("scrollTo(0, 2000)")
    toggle = page.locator("#menus-toggle")
    assert is_uncovered(page.locator("#text")) and is_uncovered(toggle)
    assert page.locator("#bar").bounding_box()["height"] < 60
    toggle.click()
    page.select_option("#show", "failures")
    page.select_option("#python", "3.10")
    room = """menu => {
        const pen = document.createElement("canvas").getContext("2d");
        pen.font = getComputedStyle(menu).font;
        const widths = [...menu.options].map(({ text }) => pen.measureText(text).width);
        return menu.clientWidth - Math.max(...widths);
    }"""
    menus = page.locator("#bar select").all()
    assert [(is_uncovered(menu), menu.evaluate(room) > 40) for menu in menus] == [(True, True)] * 5
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    page.keyboard.press("Escape")
    assert (texts(page, "#bar select"), toggle.inner_text()) == ([], "Filters (2)")
