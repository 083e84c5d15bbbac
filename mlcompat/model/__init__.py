"""Values: targets, outcomes, signatures and results. Nothing here installs or runs anything."""
