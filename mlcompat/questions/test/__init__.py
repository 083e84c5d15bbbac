"""`mlcompat test`: a project's own pytest suite on several targets."""
