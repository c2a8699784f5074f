"""A frame of the replay: the screen, the confidence, what is open, and why the rest is masked."""

from html import escape

from pipeline.belief.episode import Episode
from pipeline.belief.feasibility import best_fit, entity_of
from pipeline.belief.tables import CLASSES, Verdict

MOST_SHOWN = 6
REASONS = {
    Verdict.SWITCHED_OFF: "switched off",
    Verdict.CHAIN_BROKEN: "a link of the chain is not feasible",
    Verdict.NOTHING_TO_SETTLE: "addresses no uncertain atom",
    Verdict.TOO_RISKY: "risky, and a precondition is in doubt",
    Verdict.LOW_CONFIDENCE: "confidence is too low for a macro",
    Verdict.HIGH_CONFIDENCE: "confidence is high, so queries are shut",
    Verdict.LATER_LEVEL: "an earlier level of queries can help",
}


def why_masked(episode: Episode, operator: int) -> str:
    """The reason, in words, why an operator has no open option."""
    graph = episode.graph
    belief = episode.belief
    verdict = Verdict(episode.gate.verdicts[operator])
    if verdict != Verdict.INFEASIBLE:
        return REASONS[verdict]
    edges = [number for number, edge in enumerate(graph.named) if edge.operator == graph.operators[operator]]
    fits = {number: best_fit(belief.atoms, belief.alive, graph.conditions, graph.edges[number]) for number in edges}
    best = max(edges, key=fits.__getitem__)
    fit, first, second = fits[best]
    if fit < 0:
        return f"knows of no {' and '.join(graph.named[best].written.arguments.values())}"
    span = graph.edges[best]["needs"].item()
    weakest = span[0] + int(episode.gate.supports(span, first, second).argmin())
    condition = graph.conditions[weakest]
    atom = belief.atoms[entity_of(condition["subject"], first, second), condition["column"]]
    return f"{'unsure that' if atom['confidence'] < belief.settings.known else 'needs'} {graph.wording[weakest]}"


def draw(episode: Episode) -> str:
    """One frame of the report's replay, as HTML."""
    gate = episode.gate
    graph = episode.graph
    confidence = float(gate.standing["confidence"])
    uncertainty = float(gate.standing["uncertainty"])
    rows = []
    operator = 0
    for title, section in zip(CLASSES, graph.sections, strict=False):
        opened = []
        masked = dict[str, list[str]]()
        for name in section:
            if options := gate.open(name):
                words = [episode.describe(option) for option in options[:MOST_SHOWN]]
                opened.append(
                    ", ".join(words) + (f" and {len(options) - MOST_SHOWN} more" if options[MOST_SHOWN:] else "")
                )
            else:
                masked.setdefault(why_masked(episode, operator), []).append(name)
            operator += 1
        reasons = "; ".join(f"<b>{escape(', '.join(names))}</b>: {escape(why)}" for why, names in masked.items())
        offered = escape("; ".join(opened)) or "none"
        rows.append(f"<tr><th>{title}</th><td>{offered}</td><td style='color:#666'>{reasons}</td></tr>")
    return (
        f"<p>{escape(episode.task.name)}: <i>{escape(episode.task.text)}</i><br>Game step {episode.belief.now:,} "
        f"&middot; confidence <meter value='{confidence:.2f}' low='{graph.settings.confident}' optimum='1'></meter> "
        f"{confidence:.2f} &middot; uncertainty {uncertainty:.2f}</p>"
        "<pre style='background:#14171a;color:#e6e6e6;padding:8px;font-size:12px;line-height:1.15;"
        f"white-space:pre-wrap'>{escape(episode.game.screen())}</pre>"
        "<table style='font-size:12px'><tr><th></th><th style='width:40%'>open</th><th>masked, and why</th></tr>"
        f"{''.join(rows)}</table>"
    )
