defaults:
  - nethack

class: pipeline.games.nethack:ExtendedNetHack
tasks:
  - HideNSeek
  - HideNSeek-Lava
  - HideNSeek-Big
  - KeyRoom-Dark-S15
  - LavaCross-Full
  - LavaCross-Levitate-Ring-Inv-Full
  - Freeze-Lava-Full
  - WoD-Hard-Full
  - Quest-Easy
  - Quest-Hard
task_focus: 0.95
