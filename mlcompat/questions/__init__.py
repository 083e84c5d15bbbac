"""One module or folder for each command. `mlcompat.api` exports them."""
