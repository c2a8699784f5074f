"""The whole observation that training uses: the view, its hints and the critic's summary."""

import numpy as np

from pipeline.games.mahjong.compiled import kernel
from pipeline.games.mahjong.critic import summarise
from pipeline.games.mahjong.hints import hint
from pipeline.games.mahjong.memo import remember
from pipeline.games.mahjong.observe import clear, show
from pipeline.games.mahjong.state import OVER
from pipeline.games.mahjong.study import standing_outlook


@kernel
def fill_hinted_views(
    games: np.ndarray,
    tables: np.ndarray,
    studies: np.ndarray,
    memos: np.ndarray,
    hidden_share: float,
    rows: np.ndarray,
    views: np.ndarray,
    summaries: np.ndarray,
) -> None:
    """Write `rows` of `views` and of `summaries`, a game at a time, so that it stays in the processor's cache.

    `studies` is working space, `STUDY` [1]. `memos` is `MEMO` [B, SEATS].
    """
    table = tables[0]
    study = studies[0]
    for row in rows:
        game = games[row]
        clear(views, row)
        clear(summaries, row)
        if game.stage != OVER:
            show(game, hidden_share, views[row])
            hint(game, table, study, views[row])
            remember(memos[row, game.actor], game, game.actor, standing_outlook(study))
            summarise(game, table, study.hand, memos[row], summaries[row])
