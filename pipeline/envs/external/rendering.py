"""An environment's text rendering as HTML."""

import io
import re
from typing import Any

from rich.console import Console
from rich.text import Text

from pipeline.envs.contract import Unsupported

NOT_A_COLOUR = re.compile(r"\x1b(?!\[[\d;]*m)")
FRAME = '<pre style="font-family:monospace;line-height:1.2;margin:0">{code}</pre>'


def draw(env: Any) -> str:
    """Renders an unwrapped environment in its ansi mode, whichever mode it was built with."""
    if "ansi" not in getattr(env, "metadata", {}).get("render_modes", ()):
        raise Unsupported("the environment has no ansi render mode")
    mode = getattr(env, "render_mode", None)
    env.render_mode = "ansi"
    try:
        frame = env.render()
    finally:
        env.render_mode = mode
    if not isinstance(frame, str | io.StringIO):
        raise Unsupported("the environment's ansi render mode returns no text")
    # Colours are kept. Other escape codes are disarmed, since one of them would become a link.
    text = Text.from_ansi(NOT_A_COLOUR.sub("", frame if isinstance(frame, str) else frame.getvalue()))
    console = Console(record=True, file=io.StringIO(), force_jupyter=False)
    console.print(text, soft_wrap=True, end="")
    return console.export_html(inline_styles=True, code_format=FRAME)
