"""Code that is in no release: commits and diffs, and the environments that hold them."""
