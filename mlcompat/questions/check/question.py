"""`check`: whether stored models survive a change of release."""

from __future__ import annotations

from pathlib import Path

from mlcompat.output.html import as_html
from mlcompat.output.markdown import as_markdown
from mlcompat.output.places import CHECK_MARKDOWN, CHECK_PAGE, check_outputs, named_output
from mlcompat.questions.asking import (
    Text,
    Texts,
    path_of,
    question,
    settings_for,
    several,
    silent,
    text_of,
)
from mlcompat.questions.check.answer import CheckAnswer
from mlcompat.questions.check.fleet import Fleet, run_fleet
from mlcompat.questions.check.run import Check, run_check
from mlcompat.support.errors import UsageError
from mlcompat.support.progress import Say


@question
def check(
    paths: Texts,
    old: Text | None = None,
    new: Text | None = None,
    *,
    recursive: bool = False,
    against: Text | None = None,
    loader: str | None = None,
    base: Text | None = None,
    device: str = "cpu",
    trust: bool = False,
    timeout: float | None = None,
    inputs: Text | None = None,
    text: Text | None = None,
    image: Texts = (),
    audio: Texts = (),
    atol: float | None = None,
    rtol: float | None = None,
    accept: Text | None = None,
    bisect: bool = False,
    html: Text | None = None,
    markdown: Text | None = None,
    requirements: Texts = (),
    index_url: Text | None = None,
    find_links: Texts = (),
    offline: bool = False,
    torch_backend: str | None = None,
    full_install: bool = False,
    progress: Say = silent,
) -> CheckAnswer | Fleet:
    """Tell whether a model is the same on the target `new` as on `old`. With neither, only read its files.

    Several paths, or `recursive`, give a `Fleet`.
    """
    settings, names, targets = settings_for(locals()), several(paths), several(old) + several(new)
    for flag, value in (("loader", loader), ("against", against), ("base", base)):
        if value == "":
            raise UsageError(f"--{flag} is empty. Give it a value, or leave it out.")
    if not names:
        raise UsageError("Give a model's file, folder or name.")
    if len(targets) == 1 and not against:
        raise UsageError("Give both --from and --to, or neither to look at the files alone.")
    page = named_output("--html", path_of(html), CHECK_PAGE)
    summary = named_output("--markdown", path_of(markdown), CHECK_MARKDOWN)
    read = (name for given in (against, inputs, text, accept, image, audio) for name in several(given))
    check_outputs([page, summary], [*names, *read])
    asked = Check(
        names[0],
        targets * 2 if len(targets) == 1 else targets,
        inputs=path_of(inputs),
        text=path_of(text),
        extras=several(requirements),
        trust=trust,
        bisect=bisect,
        loader=loader or "",
        against=text_of(against or ""),
        base=text_of(base or ""),
        images=list(map(Path, several(image))),
        audio=list(map(Path, several(audio))),
        accept=path_of(accept),
        atol=atol,
        rtol=rtol,
        device=device,
    )
    answer: CheckAnswer | Fleet
    if recursive or names[1:]:
        answer = fleet = run_fleet(asked, names, settings, recursive=recursive, say=progress)
    else:
        answer = run_check(asked, settings, progress)
        fleet = Fleet([answer])
    if page:
        page.write([as_html(fleet).encode()])
    if summary:
        summary.write([as_markdown(fleet).encode()])
    return answer
