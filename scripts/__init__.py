"""Programs that the build and the docs run."""
