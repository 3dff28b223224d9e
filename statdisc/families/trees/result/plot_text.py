"""Text that stays inside its box at any size of figure. Importing this loads matplotlib."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

_HINTING = 1.06  # glyphs fitted to pixels run a little wider than their outlines
_LARGEST = 1.4  # times the size that was asked for


def text_width(line: str, size: float) -> float:
    """The width of a line in points."""
    font = FontProperties(size=size)
    face = get_font(findfont(font))
    # A glyph that the font lacks counts as a wide one. Drawing will warn of it, if need be.
    drawable = "".join(c if face.get_char_index(ord(c)) else "M" for c in line)
    return _HINTING * float(text_to_path.get_text_width_height_descent(drawable, font, False)[0])


class KeepTextInScale(Artist):
    """Drawn first, it sets `texts` to `size` in the units of the data, as their boxes are."""

    zorder = -np.inf

    def __init__(self, texts: Sequence[Text], size: float) -> None:
        super().__init__()
        self.texts, self.size = texts, size
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        pixels = np.abs(np.diff(self.get_transform().transform([(0, 0), (1, 1)]), axis=0)).min()
        scale = min(pixels / renderer.points_to_pixels(1.0), _LARGEST)
        for text in self.texts:
            text.set_fontsize(self.size * scale)
