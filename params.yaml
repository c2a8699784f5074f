# What `make run` and `dvc repro` run. Any other key here overrides conf/, for example:
#   ppo:
#     lr: 3.0e-4
experiment: city
effort: quick
seed: 0
out_dir: outputs/dvc
