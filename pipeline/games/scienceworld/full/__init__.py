"""ScienceWorld with the grounding and the actions that all 30 tasks need. See docs/scienceworld.md."""
