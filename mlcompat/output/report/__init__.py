"""Merge results, and show them as a page, as Markdown or in a terminal."""
