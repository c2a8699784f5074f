"""The vault's text, an endpoint's replies, and a reader of the belief."""

import json

from pipeline.belief.language.passages import Statement

KEY = "sk-test/0123456789"
MODEL = "google/flan-t5-small"
POCKETS = "You search your pockets.\nThe brass key is a key.\nThe pebble is not a key."


def completion(content):
    return json.dumps({"choices": [{"message": {"content": content}}]})


def stating(*atoms):
    return completion(json.dumps({"atoms": [Statement(*atom)._asdict() for atom in atoms]}))


def atoms(table, relation):
    found = (atom for atom in table.belief if atom.relation == relation)
    return {table.belief.names[a.entity]: (a.value, round(a.confidence, 3), a.source) for a in found}
