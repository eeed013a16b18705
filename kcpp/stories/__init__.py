"""The browser app's stories: their store, the files that they come and go in, and their prompts."""
