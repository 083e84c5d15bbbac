"""Answers and results as text, Markdown, HTML and files."""
