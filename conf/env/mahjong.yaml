class: pipeline.games.mahjong:Mahjong
layout: 145  # or 211, the older layout in which a special tile can also be discarded
training_phase: 3  # 1 shows all hands and the wall, 3 what a player sees, 2 moves from one to the other
curriculum: false  # give a third of training to each phase, in order
hints: true  # add what a player could work out (distance to a win, useful tiles), and the critic's features
reward_scale: 500.0  # points to one unit of reward
rules:
  wall_reserve: 0  # tiles that are never drawn
  big_win_wilds: 2  # most wilds that may stand for other tiles in a big win
  minimum_payment: 16  # that the smallest payment of a small win must reach
  every_claim_doubles: true  # false: only the first chow or pong doubles
  payment_cap: 300
  all_capped_payment: 500  # what each loser pays when all three reach the cap
