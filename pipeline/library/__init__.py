"""`maskwright.train`, `check` and `evaluate`: the stages, run on Python objects."""
