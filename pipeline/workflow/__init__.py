"""The stages, as `maskwright run` and DVC both call them."""
