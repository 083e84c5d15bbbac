"""The Pythons that targets run on."""

# One order for all releases, so that neighbours in a bisect mostly share a Python.
PREFERRED = ("3.11", "3.10", "3.9", "3.8", "3.12", "3.13", "3.14", "3.15")
