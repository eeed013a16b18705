"""The files that stories, cards and lorebooks come and go in."""
