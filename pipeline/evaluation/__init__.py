"""Players, matches and intervals."""
