# What does starting from a clone gain, on the same budget of PPO steps?
- experiment=city
- bc.enabled=true,false
- seed=range(5)
