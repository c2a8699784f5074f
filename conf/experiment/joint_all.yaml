# @package _global_
# The joint run with all 30 tasks of ScienceWorld in place of six.
defaults:
  - joint
  - override /env: joint_all

experiment: joint_all

env:
  members:
    scienceworld:
      env:
        max_steps: ${by_effort:20,300,300}

policy:
  attention: 1
