"""`bounds`: whether the releases that a project declares are those that it works with."""
