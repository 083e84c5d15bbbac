"""Find the releases at which a result changes."""
