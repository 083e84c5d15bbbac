"""Files, errors, masking, progress and settings: what every other layer uses."""
