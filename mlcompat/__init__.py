"""Find out which release of a deep-learning framework breaks saving, loading, exporting or inference.

`mlcompat.api` and `mlcompat.testing` are public, as are the pytest plugin `mlcompat.plugin` and the parts of
`mlcompat.adapters` that docs/adapters.md lists. All others are internal, and may change in any release.
"""

# Targets import this file too, so it imports nothing.
__version__ = "0.1.0"
