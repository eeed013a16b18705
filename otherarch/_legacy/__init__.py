"""Model files from before GGUF, and GGUF version 1."""
