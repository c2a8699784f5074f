defaults:
  - nethack

tasks:
  - Room-Ultimate-15x15
  - Corridor-R3
  - KeyRoom-S5
  - MazeWalk-9x9
  - Eat-Distr
  - Wear-Distr
  - LockedDoor
  - WoD-Easy-Full
  - LavaCross-Levitate-Potion-Inv-Full
