"""Grounding by a language model, in the parser's place or beside it. See docs/language-models.md."""
