"""Measure cases, and write what was measured into their records."""
