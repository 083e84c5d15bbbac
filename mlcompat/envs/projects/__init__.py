"""The user's project and `--with`: what is added to a target."""
