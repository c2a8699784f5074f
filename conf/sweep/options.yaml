# What does each multi-action option do to learning from scratch? A file in conf/option/ changes one thing.
- experiment=city
- bc.enabled=false
- ppo.total_steps=60000
- ppo.validations=2
- ppo.validation_episodes=32
- evaluation.episodes=128
- evaluation.bound_episodes=0
- +option=default,picks_1,picks_2,picks_3,picks_4,flat,curriculum,gumbel,stop_bias,penalty,pruning,rent_transfer
- seed=range(3)
