"""Validation, mask regression and rollback equivalence."""
