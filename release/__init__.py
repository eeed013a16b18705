"""Makes the single file. Nothing here is installed with kcpp."""
