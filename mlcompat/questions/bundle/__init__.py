"""`mlcompat bundle`: the suites in a folder, for a machine with no network."""
