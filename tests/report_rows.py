"""Results files for the tests of the report."""

import json
from itertools import chain

from mlcompat.output.results_file import plan_contents

#: Text that would be markup, in HTML or in Markdown, if it were not escaped.
MARKUP = "E: </script><img src=x onerror=alert(1)> <!-- `a` | **b** [c](d) &amp; {{ 7 }} \\| _模型_ @x $y$"

COMMITS = [
    {
        "change": "broke",
        "hash": "a1" * 20,
        "subject": "Rewrite save",
        "day": "2023-01-05",
        "source": "https://example.org/1",
    },
    {"change": "fixed", "hash": "b2" * 20},
]
#: Targets that are no plain release, though each may hold oneflow 0.9.0.
OTHER_TARGETS = ["oneflow==0.9.0,fix.diff", "git+https://example.org/oneflow.git@b1f595f", "main:uv.lock"]


def result(test="test_a", target="torch==2.6.0", outcome="pass", *, case="save", **keys):
    """The required keys, and those given."""
    failed = outcome in ("wrong", "error", "crash", "timeout")
    return {
        "schema": 1,
        "test": test if "::" in test else f"regressions/x/test_{case}.py::{test}",
        "target": target,
        "writer": None,
        "device": "cpu",
        "outcome": outcome,
        "signature": f"{outcome} in {test}" if failed else None,
        "expected": True,
        "seconds": 0.1,
        **keys,
    }


def on_python(python, target="torch==2.6.0", outcome="pass", *, release="", test="test_a", **keys):
    """A result of a run with `--python`."""
    suffix = f",python=={python}"
    keys = {"release": (release or target) + suffix, "environment": {"python": python}, **keys}
    return result(test, target + suffix, outcome, **keys)


def sharded(*shards):
    """The results of each shard, with the plan that a run gives them."""
    total = sum(map(len, shards))
    return [
        [
            {**row, "run": {"shard": f"{k}/{len(shards)}", "planned": len(rows), "total": total, "plan": "p"}}
            for row in rows
        ]
        for k, rows in enumerate(shards, 1)
    ]


def with_contents(*shards):
    """As `sharded`, and the first result of each shard lists the run's targets and cases."""
    parts = sharded(*shards)
    tests = [
        (row["target"], row["test"].partition("/test_")[2].partition(".py")[0]) for row in chain(*shards)
    ]
    for rows in parts:
        rows[0]["run"]["contents"] = plan_contents(tests)
    return parts


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
