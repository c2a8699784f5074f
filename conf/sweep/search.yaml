# Optuna searches PPO's settings for the best validation score. Every trial starts from the same clone.
- hydra/sweeper=optuna
- hydra.sweeper.n_trials=24
- hydra.sweeper.n_jobs=2
- ppo.lr=tag(log, interval(1e-4, 5e-3))
- ppo.ent_coef=tag(log, interval(1e-4, 5e-2))
- ppo.gae_lambda=interval(0.5, 1.0)
