"""Draws rows of the table as pairs of bars, in SVG."""

from collections.abc import Sequence
from html import escape

from .table import Row, format_number

# Middle tones on no background, since an image cannot know whether its page is light or dark.
TEXT_COLOUR = "#747e8a"
HYDRA_COLOUR = "#2b7de9"
PEER_COLOUR = "#939ca7"

WIDTH = 800
TITLE_HEIGHT = 44
ROW_HEIGHT = 54
BAR_HEIGHT = 18
BAR_PITCH = 20
BARS_LEFT = 270
LONGEST_BAR = 300
GAP = 10
BASELINE = 14  # from the top of a bar


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def _bar(top: int, share: float, colour: str, label: str, attributes: str = "") -> list[str]:
    length = max(1, share * LONGEST_BAR)
    return [f'<rect x="{BARS_LEFT}" y="{top}" width="{length:.0f}" height="{BAR_HEIGHT}" rx="2" '
            f'fill="{colour}"/>',
            _text(BARS_LEFT + length + GAP, top + BASELINE, label, attributes)]


def _pair(top: int, row: Row) -> list[str]:
    assert row.peer and row.ratio is not None
    most = max(row.value, row.peer.value)
    strong = f'fill="{HYDRA_COLOUR}" font-weight="600"'
    return [
        _text(BARS_LEFT - GAP, top + BASELINE, row.measure, 'text-anchor="end" font-weight="600"'),
        _text(BARS_LEFT - GAP, top + BAR_PITCH + BASELINE, row.unit, 'text-anchor="end"'),
        *_bar(top, row.value / most, HYDRA_COLOUR,
              f"Hydra {format_number(row.value)} ({row.ratio:.1f}×)", strong),
        *_bar(top + BAR_PITCH, row.peer.value / most, PEER_COLOUR,
              f"{row.peer.name} {format_number(row.peer.value)}"),
    ]


def draw(title: str, rows: Sequence[Row]) -> str:
    """Each row needs a ratio, and has a scale of its own."""
    height = TITLE_HEIGHT + ROW_HEIGHT * len(rows)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" fill="{TEXT_COLOUR}" font-size="14" '
        'font-family="Helvetica, Arial, sans-serif">',
        f"<title>{escape(title)}</title>",
        _text(WIDTH / 2, TITLE_HEIGHT / 2, title, 'text-anchor="middle" font-size="16"'),
    ]
    for index, row in enumerate(rows):
        lines += _pair(TITLE_HEIGHT + ROW_HEIGHT * index, row)
    return "\n".join([*lines, "</svg>", ""])
