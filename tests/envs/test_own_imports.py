"""Reading a project's import statements, and the modules of installed packages."""

import json
import subprocess
from pathlib import Path

import pytest

from mlcompat.envs.environment import Environment
from mlcompat.envs.installed import modules_in
from mlcompat.envs.projects.own_imports import Role, own_imports


def read(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return own_imports(folder)


@pytest.mark.parametrize(
    ("code", "is_guarded"),
    [
        ("import lib", False),
        ("class A:\n def f(self):\n  for _ in x:\n   import lib", False),
        ("if __name__ == '__main__':\n import lib", False),
        ("def f(export):\n if export == 'onnx':\n  import lib", False),
        ("def f(path):\n if not exists(path): raise OSError\n import lib", False),
        ("try:\n import lib\nexcept ImportError:\n raise SystemExit('install lib')", False),
        ("def f():\n kind = sys.argv[1]\n if kind == 'html':\n  import lib", False),
        ("def f():\n try:\n  import lib\n except ImportError:\n  return 1", False),
        ("try:\n import lib\nexcept KeyError:\n pass", False),
        ("try:\n import lib\nexcept (ImportError, OSError):\n lib = None", True),
        ("try:\n a()\nexcept:\n import lib", True),
        ("with suppress(ImportError):\n import lib", True),
        ("if typing.TYPE_CHECKING:\n import other\nelse:\n import lib", False),
        ("if sys.version_info < (3, 11): pass\nelse:\n import lib", True),
        ("def f(self):\n if self.lib_version < 2:\n  import lib", True),
        ("def f():\n if not HAS_LIB: return\n import lib", True),
    ],
)
def test_guards(tmp_path, code, is_guarded):
    found = [(use.name, use.is_guarded) for use in read(tmp_path, {"app.py": code}) if not use.guard]
    assert found == [("lib", is_guarded)]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("try:\n import a\nexcept ImportError:\n warn()\n import b", "try: import a except: import b"),
        (
            "try:\n import a\nexcept ImportError:\n a = 0\nelse:\n import b",
            "try: import a except: pass else: import b",
        ),
        ("try:\n import a\n a.f()\nexcept Exception:\n pass\nelse:\n import b", "try: import a except: pass"),
        ("try:\n from . import a\nexcept ImportError:\n import b", None),
        ("if sys.version_info[:2] >= (3, 8):\n import a", "if sys.version_info[:2] >= (3, 8): import a"),
        ("if os.system('x') or os.name == 'nt':\n import a", None),
    ],
)
def test_a_guard_is_run_as_a_whole_with_nothing_but_its_imports(tmp_path, code, expected):
    guards = [" ".join(use.guard.split()) for use in read(tmp_path, {"app.py": code}) if use.guard]
    assert guards == ([expected] if expected else [])


def test_a_module_that_is_only_imported_behind_a_guard_is_guarded(tmp_path):
    files = {
        "__init__.py": "import a\nfrom . import shared\nif OLD:\n from acme.v1 import f\n from . import cli",
        "v1.py": "import b, acme\nfrom . import shared, v1_helper",
        "v1_helper.py": "import c",
        "shared.py": "import d",
        "cli.py": "import e\nif __name__ == '__main__': main()",
        "test_v1.py": "from acme import v1",
    }
    found = read(tmp_path, {f"python/acme/{name}": text for name, text in files.items()})
    assert {use.name: use.is_guarded for use in found} == {name: name in "bc" for name in "abcde"}


def test_the_projects_own_modules_are_not_another_packages(tmp_path):
    files = {
        "src/acme/__init__.py": "from . import a\nimport acme.b, types, datasets",
        "src/acme/types.py": "",
        "scripts/run.py": "import helper",
        "scripts/helper.py": "",
        "datasets/get.py": "",
    }
    assert [use.name for use in read(tmp_path, files)] == ["types", "datasets"]


def test_roles_and_folders_that_are_not_the_projects(tmp_path):
    names = [
        "app.py",
        "tests/util.py",
        "a/test_b.py",
        "docs/conf.py",
        "build/lib/app.py",
        ".cache/a.py",
        "env/a.py",
    ]
    found = read(tmp_path, dict.fromkeys(names, "import lib") | {"env/pyvenv.cfg": ""})
    roles = {
        "app.py": Role.CODE,
        "tests/util.py": Role.TESTS,
        "a/test_b.py": Role.TESTS,
        "docs/conf.py": Role.SIDE,
    }
    assert {use.file: use.role for use in found} == roles


def test_what_git_ignores_is_left_out(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    files = {".gitignore": "runs", "runs/old.py": "import old", "我的 app.py": "import lib"}
    assert [use.file for use in read(tmp_path, files)] == ["我的 app.py"]


def test_files_as_people_save_them(tmp_path):
    cells = [{"cell_type": "code", "source": ["%pip install x\n", "import a as b\n"]}]
    files = {
        "a.ipynb": json.dumps({"cells": [*cells, {"cell_type": "markdown", "source": "import prose"}]}),
        "b.py": b"\xef\xbb\xbfimport b1\r\n",
        "c.py": "from c1 import (\n x,\n y)\nsyntax of a later Python\n",
        "d.ipynb": "[",
        "e/tool": "#!/usr/bin/env python3\nimport e1",
        "e/notes": "import nothing",
    }
    statements = ["import a", "import b1", "from c1 import x", "from c1 import y", "import e1"]
    assert [use.statement for use in read(tmp_path, files)] == statements


def test_a_packages_modules_are_its_outermost(tmp_path):
    files = {
        "protobuf": ["google/protobuf/__init__.py", "google/protobuf/a/b.py", "google/_upb/_m.abi3.so"],
        "six": ["six.py", "../../../bin/six.py", "__pycache__/six.cpython-311.pyc"],
        "data": ["data/table.csv"],
    }
    for name, paths in files.items():
        info = tmp_path / f"lib/python3.11/site-packages/{name}-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "RECORD").write_text("".join(f"{path},,\n" for path in paths))
    expected = {"protobuf": ["google._upb._m", "google.protobuf"], "six": ["six"], "data": []}
    assert modules_in(Environment(Path(), cuda=False, root=tmp_path)) == expected
