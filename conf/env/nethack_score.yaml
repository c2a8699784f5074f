defaults:
  - nethack

class: pipeline.games.nethack:ExtendedNetHack
objective: score # or depth, which ends the game at target_depth
max_steps: 30_000
stride: 40
rewards: # the game's own score, in thousands
  progress: 1.0
  subgoal: 0.0
  precondition: 0.0
  conflict: 0.0
  failure: 0.0
  step: 0.0
query_weight:
  start: 0.0
