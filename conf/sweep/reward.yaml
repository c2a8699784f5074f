# Which reward teaches best? The score is the same for all three.
- experiment=city
- env.reward=npv,cash_flow,monthly
- seed=range(5)
