import pytest

import maskwright

FAST = {"effort": "smoke", "tracking.enabled": False, "trainer.threads": 1, "checks.steps": 300}
TINY = {"ppo.num_envs": 32, "ppo.num_steps": 16, "ppo.validations": 3, "evaluation.episodes": 12}


@pytest.fixture(scope="session")
def nim_run(tmp_path_factory):
    """The folder of a short run on Nim, with the perfect player in its pool."""
    folder = tmp_path_factory.mktemp("nim")
    config = {"env.information": "perfect", "ppo.opponents.players": ["tests.games.toys:perfect_nim"]}
    config |= {"search.simulations": 200, "search.episodes": 4, "policy.hidden": 16}
    maskwright.train("tests.games.toys:Nim", 1_536, config=FAST | TINY | config, out_dir=folder, verbose=False)
    return folder
