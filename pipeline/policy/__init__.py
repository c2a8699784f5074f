"""The policy: a network that encodes an observation, and the one decoder that turns its outputs into actions.

Read `network.py`, then `decoder.py`. Everything is plain torch, but for the shortcuts in `cpu/`.
"""
