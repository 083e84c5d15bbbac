"""Where the bundled files are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
_BUNDLE = PACKAGE if (PACKAGE / "suites").is_dir() else PACKAGE.parent

DATA = PACKAGE / "data"
SUITES = _BUNDLE / "suites"
GOLDEN = _BUNDLE / "golden"
ADAPTERS = _BUNDLE / "adapters"
