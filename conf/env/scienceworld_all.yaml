class: pipeline.games.scienceworld:FullScienceWorld
tasks: [all] # or some of them, by the package's names
simplifications: [easy]
max_steps: 300
memory: true
text:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  name_width: 64
belief: # docs/belief.md explains these, and the sections rewards, query_weight and text
  hypergraph: null
  queries: true
  macros: true
  gate: true
rewards: # close to the game's own score
  success: 1.0
  progress: 5.0
  precondition: 0.0
