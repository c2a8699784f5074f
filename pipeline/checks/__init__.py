"""The three check stages: `validation.validate`, `regression.check_regression` and `rollback.check_rollback`.

Each returns `Findings`, with a `Verdict` for each check. A fault is a `Case`, which is stored as a replay.
"""
