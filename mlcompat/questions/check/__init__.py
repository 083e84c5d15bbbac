"""Will this model survive that upgrade? Formats and frameworks are reached through `mlcompat.adapters`."""
