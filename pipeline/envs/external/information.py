"""Whether a user's game hides anything from its players, as far as it has been declared."""

from pipeline.envs.contract import Information
from pipeline.envs.external.drivers import AecDriver, Driver
from pipeline.settings import require

PERFECT_PETTINGZOO_GAMES = frozenset({"chess", "connect_four", "go", "tictactoe"})
"""The packages of `pettingzoo.classic` that qualify. They have no way to declare it themselves."""


def declared_information(driver: Driver, setting: str) -> Information:
    """`setting` is `env.information`. A game that can redraw what it hides is taken to hide something."""
    turn_based = isinstance(driver, AecDriver)
    require(
        turn_based or setting != "perfect",
        "env.information=perfect needs an AEC game: in a Parallel one, the others' simultaneous moves are hidden",
    )
    if setting == "unknown" or not turn_based:
        return "unknown"
    if driver.owner("resample_hidden") is not None:
        require(setting != "perfect", "env.information=perfect contradicts the game's resample_hidden() method")
        return "hidden"
    return "perfect" if setting == "perfect" or _is_known_to_be_perfect(driver.layers[-1]) else "unknown"


def _is_known_to_be_perfect(game: object) -> bool:
    """One of PettingZoo's board games, or an OpenSpiel game that says so itself, through Shimmy."""
    package = type(game).__module__.split(".")
    if package[:2] == ["pettingzoo", "classic"]:
        return package[2] in PERFECT_PETTINGZOO_GAMES
    kind = getattr(game, "game_type", None) if package[0] == "shimmy" else None
    traits = [getattr(getattr(kind, trait, None), "name", None) for trait in ("information", "chance_mode", "dynamics")]
    return traits == ["PERFECT_INFORMATION", "DETERMINISTIC", "SEQUENTIAL"]
