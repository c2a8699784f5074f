# `configure` resolves conf/ and params.yaml into one file. Every other stage takes its parameters from
# the sections of that file that affect it, so an edit reruns only what it touches.
stages:
  configure:
    cmd: python -m stages.configure
    deps:
      - stages/configure.py
      - pipeline
      - conf
      - inputs
      - params.yaml
    outs:
      - ${out_dir}/config.yaml:
          persist: true # or DVC would delete a file of that name before this stage could refuse to

  validate:
    cmd: python -m stages.validate "${out_dir}/config.yaml"
    deps:
      - stages/validate.py
      - pipeline
    params:
      - ${out_dir}/config.yaml:
          - env
          - sources.env
          - seed
          - checks
    outs:
      - ${out_dir}/checks/validate.json

  mask_regression:
    cmd: python -m stages.mask_regression "${out_dir}/config.yaml"
    deps:
      - stages/mask_regression.py
      - pipeline
    params:
      - ${out_dir}/config.yaml:
          - env
          - sources.env
          - mask_regression
          - sources.mask_regression
    outs:
      - ${out_dir}/checks/mask_regression.json

  rollback:
    cmd: python -m stages.rollback "${out_dir}/config.yaml"
    deps:
      - stages/rollback.py
      - pipeline
    params:
      - ${out_dir}/config.yaml:
          - env
          - sources.env
          - checks.deterministic
          - checks.instances
    outs:
      - ${out_dir}/checks/rollback.json

  solve:
    cmd: python -m stages.solve "${out_dir}/config.yaml"
    deps:
      - stages/solve.py
      - pipeline
      - ${out_dir}/checks/validate.json
      - ${out_dir}/checks/mask_regression.json
      - ${out_dir}/checks/rollback.json
    params:
      - ${out_dir}/config.yaml:
          - env
          - sources.env
          - evaluation.bound_episodes
    outs:
      - ${out_dir}/solutions.json

  collect:
    cmd: python -m stages.collect "${out_dir}/config.yaml"
    deps:
      - stages/collect.py
      - pipeline
      - ${out_dir}/checks/validate.json
      - ${out_dir}/checks/mask_regression.json
      - ${out_dir}/checks/rollback.json
    params:
      - ${out_dir}/config.yaml:
          - env
          - sources.env
          - seed
          - multi_action
          - collect
          - sources.collect
          - bc.enabled
    outs:
      - ${out_dir}/trajectories

  pretrain:
    cmd: python -m stages.pretrain "${out_dir}/config.yaml"
    deps:
      - stages/pretrain.py
      - pipeline
      - ${out_dir}/trajectories
    params:
      - ${out_dir}/config.yaml:
          - env
          - sources.env
          - experiment
          - seed
          - multi_action
          - trainer
          - policy
          - sources.policy
          - bc
    outs:
      - ${out_dir}/clone
      - ${out_dir}/curves/bc.json

  train:
    cmd: python -m stages.train "${out_dir}/config.yaml"
    deps:
      - stages/train.py
      - pipeline
      - ${out_dir}/clone
    params:
      - ${out_dir}/config.yaml:
          - env
          - sources.env
          - experiment
          - seed
          - multi_action
          - trainer
          - policy
          - sources.policy
          - ppo
          - sources.ppo
          - evaluation.opponent
          - evaluation.openings
          - evaluation.greedy
          - sources.evaluation
    outs:
      - ${out_dir}/policy
      - ${out_dir}/last_policy
      - ${out_dir}/curves/ppo.json
      - ${out_dir}/curves/validation.json

  evaluate:
    cmd: python -m stages.evaluate "${out_dir}/config.yaml"
    deps:
      - stages/evaluate.py
      - pipeline
      - ${out_dir}/checks/validate.json
      - ${out_dir}/checks/mask_regression.json
      - ${out_dir}/checks/rollback.json
      - ${out_dir}/solutions.json
      - ${out_dir}/clone
      - ${out_dir}/curves/bc.json
      - ${out_dir}/policy
      - ${out_dir}/last_policy
      - ${out_dir}/curves/ppo.json
      - ${out_dir}/curves/validation.json
    params:
      - ${out_dir}/config.yaml:
          - env
          - sources.env
          - experiment
          - seed
          - multi_action
          - trainer
          - effort
          - evaluation
          - sources.evaluation
          - search
          - dependencies
          - tracking
    outs:
      - ${out_dir}/report.html
      - ${out_dir}/checks.json
    metrics:
      - ${out_dir}/metrics.json

plots:
  - Validation score:
      x: step
      y: {"${out_dir}/curves/validation.json": validation_score}
  - Approximate KL:
      x: step
      y: {"${out_dir}/curves/ppo.json": approx_kl}
  - Explained variance:
      x: step
      y: {"${out_dir}/curves/ppo.json": explained_variance}
  - Cloning loss:
      x: step
      y: {"${out_dir}/curves/bc.json": [train_loss, held_out_loss]}
