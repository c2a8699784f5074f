defaults:
  - joint
  - scienceworld_all@members.scienceworld.env
