"""An environment's SVG or text rendering as HTML."""

import base64
import io
import re
from typing import Any

from rich.console import Console
from rich.text import Text

from pipeline.envs.contract import Unsupported

NOT_A_COLOUR = re.compile(r"\x1b(?!\[[\d;]*m)")
FRAME = '<pre style="font-family:monospace;line-height:1.2;margin:0">{code}</pre>'
IMAGE = '<img alt="" style="max-width:100%" src="data:image/svg+xml;base64,{data}">'


def draw(env: Any) -> str:
    """Renders an unwrapped environment in its svg or ansi mode, whichever mode it was built with."""
    modes = getattr(env, "metadata", {}).get("render_modes", ())
    wanted = next((mode for mode in ("svg", "ansi") if mode in modes), None)
    if wanted is None:
        raise Unsupported("the environment has no svg or ansi render mode")
    mode = getattr(env, "render_mode", None)
    env.render_mode = wanted
    try:
        frame = env.render()
    finally:
        env.render_mode = mode
    if not isinstance(frame, str | io.StringIO):
        raise Unsupported(f"the environment's {wanted} render mode returns no text")
    frame = frame if isinstance(frame, str) else frame.getvalue()
    if wanted == "svg":  # as an image, it can run no script
        return IMAGE.format(data=base64.b64encode(frame.encode()).decode())
    # Colours are kept. Other escape codes are disarmed, since one of them would become a link.
    text = Text.from_ansi(NOT_A_COLOUR.sub("", frame))
    console = Console(record=True, file=io.StringIO(), force_jupyter=False)
    console.print(text, soft_wrap=True, end="")
    return console.export_html(inline_styles=True, code_format=FRAME)
