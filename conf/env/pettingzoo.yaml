# Your own PettingZoo game, AEC or Parallel. See docs/environments.md.
class: pipeline.envs.external:PettingZooEnvironment
id: null                  # a registered id, such as tictactoe_v3 or classic/tictactoe_v3
factory: null             # or module:callable; the working directory is searched too
kwargs: {}                # passed to either, as in +env.kwargs.size=8
mask: auto                # or its source: a method or attribute, obs.KEY, info.KEY; or none
mask_form: auto           # or plain, inverted, indices; for one entry a bit of a MultiBinary, gymnasium or may_set
check_bounds: true        # waiver, when false: observations may lie outside the bounds of their Box
action_names: null        # one name for each mask entry; else the environment's action_names, else the values
layout_version: 1         # raise it when actions are added, removed or moved
exclusive: false          # promise that no two legal actions mean the same move
frame_stack: 1            # observations of its own that a seat sees at once
normalise: true           # standardise point features and loosely bounded observations
max_episode_steps: 10000  # truncates episodes that the environment itself never ends
expert: null              # module:callable from (observation, mask) to an action
workers: auto             # processes: 0, a count, each (one an instance), or auto (one a core where a step takes 2 ms)
single_instance: false    # only one instance may be open at a time; found out by trying, where a second one raises
timeout: 60.0             # seconds that one call into the environment may take
seats: rivals             # rivals are scored one by one; the scores of a team add up
information: auto         # perfect promises no hidden cards and no dice, which allows tree search; unknown forbids it
