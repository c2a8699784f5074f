# Does the 145 layout train better than 211, and does the curriculum of phases help? Both meet one default arm.
- experiment=mahjong
- effort=smoke
- collect.episodes=1000
- ppo.total_steps=3000000
- ppo.num_envs=1024
- ppo.critic_warmup=0.1
- evaluation.episodes=4000
- +option=default,layout_211,phases
- seed=range(3)
