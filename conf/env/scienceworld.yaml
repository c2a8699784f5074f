class: pipeline.games.scienceworld:ScienceWorld
tasks: # by the package's names, or [all]
  - find-living-thing
  - find-non-living-thing
  - find-plant
  - find-animal
  - lifespan-longest-lived
  - lifespan-shortest-lived
simplifications: [easy]
max_steps: 100
text:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  name_width: 64
belief: # docs/belief.md explains these, and the sections rewards, query_weight and text
  hypergraph: null
  queries: true
  macros: true
  gate: true
