from pathlib import Path

from pipeline.cli import main
from tests.workflow.coin import COIN
from tests.workflow.runs import mlflow_runs, read, run, without_charts


def test_a_run_on_a_fixed_instance_says_that_it_has_no_interval_no_held_out_agreement_and_no_mask(quick, capsys):
    shop = "env={factory:tests.evaluation.shops:Unmasked,expert:tests.evaluation.shops:in_order}"
    assert run(*COIN, shop, "out_dir=out", charts=True) == 0
    metrics = read("out/metrics.json")
    assert (metrics["ppo"]["ci_low"], metrics["ppo"]["episodes"], metrics["ppo"]["distinct_episodes"]) == (None, 8, 1)
    assert (metrics["bc"]["held_out_agreement"], metrics["bc"]["distinct_demonstrations"]) == (None, 1)
    for text in (capsys.readouterr().out, Path("out/report.html").read_text()):
        assert "every seed gave the same play" in text
        assert "distinct" in text
        assert "no action mask" in text
        assert "Illegal actions" not in text
    (logged,) = mlflow_runs(kind="run")[1]
    assert "ppo" in logged.data.tags["no_interval"]
    assert (logged.data.metrics["ppo.distinct_episodes"], "ppo.ci_low" in logged.data.metrics) == (1, False)

    with without_charts():
        assert main(["evaluate", "policy=out/clone", "evaluation.episodes=8", "out_dir=again"]) == 0
    assert "The policy is the clone" in capsys.readouterr().out
