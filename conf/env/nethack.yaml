class: pipeline.games.nethack:NetHack
tasks: [NetHack] # the full game, tasks of the MiniHack suite, or .des files
character: mon-hum-neu-mal
target_depth: 5
max_steps: 18_000
stride: 12 # the most steps that a macro walks at once
belief: # docs/belief.md explains these, and the sections rewards, query_weight and text
  hypergraph: null
  queries: true
  macros: true
  gate: true
