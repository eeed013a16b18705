"""The Python library: a view of the engine in the caller's own process. `kcpp` exports what is public."""
