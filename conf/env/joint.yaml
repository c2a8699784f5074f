defaults:
  - minihack@members.minihack.env
  - nethack@members.nethack.env
  - scienceworld@members.scienceworld.env
  - _self_

class: pipeline.games.joint:Joint
score: success # the games' own scores have different scales
members: # docs/joint.md explains the weights. A member that is set to null is left out
  minihack: {episodes: 9, demonstrations: 16, rows: 3}
  nethack: {episodes: 2, demonstrations: 1, rows: 3}
  scienceworld: {episodes: 3, demonstrations: 8, rows: 2, lag: 16}
