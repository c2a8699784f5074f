"""Execute, query and macro actions under a belief. Nothing here knows a particular game. See docs/belief.md."""
