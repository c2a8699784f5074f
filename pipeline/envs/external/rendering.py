"""An environment's SVG or text rendering."""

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
    """An unwrapped environment's svg or ansi rendering, as HTML."""
    if "svg" in _modes(env):  # as an image, it can run no script
        return IMAGE.format(data=base64.b64encode(_render(env, "svg").encode()).decode())
    console = Console(record=True, file=io.StringIO(), force_jupyter=False)
    console.print(Text.from_ansi(text(env)), soft_wrap=True, end="")
    return console.export_html(inline_styles=True, code_format=FRAME)


def text(env: Any) -> str:
    """Its ansi rendering. Colours are kept. Other escape codes are disarmed, since one would become a link."""
    if "ansi" not in _modes(env):
        raise Unsupported("the environment has no svg or ansi render mode")
    return NOT_A_COLOUR.sub("", _render(env, "ansi"))


def _modes(env: Any) -> Any:
    return getattr(env, "metadata", {}).get("render_modes", ())


def _render(env: Any, wanted: str) -> str:
    """Renders in this mode, whichever mode the environment was built with."""
    mode = getattr(env, "render_mode", None)
    env.render_mode = wanted
    try:
        frame = env.render()
    finally:
        env.render_mode = mode
    if not isinstance(frame, str | io.StringIO):
        raise Unsupported(f"the environment's {wanted} render mode returns no text")
    return frame if isinstance(frame, str) else frame.getvalue()
