"""Read the lock files of pip, uv and Poetry, from the disk or from git."""
