# Is it better to choose a point and then a type, or a pair at once?
- experiment=city
- multi_action.mode=two_stage,flat
- seed=range(5)
