import pytest

pytest.importorskip("nle")


@pytest.fixture
def play(tmp_path):
    """Makes a player on a level, given as its text, or in a named task."""
    from tests.nethack.levels import Player

    players = []

    def make(level, *character, **settings):
        task = level
        if "\n" in level:
            task = tmp_path / f"level {len(players)}.des"
            task.write_text(level)
        players.append(Player(task, *character, **settings))
        return players[-1]

    yield make
    for player in players:
        player.env.close()
