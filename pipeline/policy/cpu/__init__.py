"""The CPU backend: shortcuts that compute what the plain torch code does, only faster. Start at `backend.py`."""
