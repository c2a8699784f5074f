"""Layouts, picks and the constraints between the picks of one step."""
