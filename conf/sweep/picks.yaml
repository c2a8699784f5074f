# How much do more picks a step gain? `maskwright run sweep=picks` runs these overrides, beneath any that you add.
- experiment=city
- multi_action.max_actions_per_step=1,2,3,5
- seed=range(5)
