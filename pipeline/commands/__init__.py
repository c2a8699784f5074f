"""The commands of `maskwright`. Each takes its arguments as a list of strings."""
