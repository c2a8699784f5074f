"""Editing a stored file by hand."""

import json
from functools import reduce
from operator import getitem
from pathlib import Path


def put(data, key, value):
    """`key` is dotted, with numbers for places in lists. A function maps the old value to the new."""
    *sections, name = [int(part) if part.isdecimal() else part for part in key.split(".")]
    section = reduce(getitem, sections, data)
    section[name] = value(section[name]) if callable(value) else value


def edit(folder, key, value):
    path = Path(folder, "manifest.json")
    data = json.loads(path.read_text())
    put(data, key, value)
    path.write_text(json.dumps(data))
