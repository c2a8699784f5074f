"""Players by name, their ratings, and the matches that those come from."""
