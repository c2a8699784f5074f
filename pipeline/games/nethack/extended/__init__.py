"""NetHack with a larger belief, for the harder MiniHack tasks and for whole games played for score."""
