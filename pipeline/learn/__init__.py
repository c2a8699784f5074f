"""Behaviour cloning and PPO.

One PPO update reads from top to bottom in `ppo.py`. It plays with `rollout.py`, whose advantages come from `gae.py`,
and `policy/decoder.py` gives the log-probabilities. `training.py` runs the updates under Lightning.
"""
