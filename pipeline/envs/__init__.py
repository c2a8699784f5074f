"""The batch contract, adapters onto it, and the built-in environments."""
