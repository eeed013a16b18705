"""Turns a story into a prompt that fits the context, and that shares as much as it can with the one before."""
