"""Draws the ratios to Go as an SVG bar chart."""

import math
from dataclasses import dataclass
from html import escape

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 760, 190, 50, 66, 34
BAR_HEIGHT, ROW_GAP = 11, 9
COLOURS = ("#2a6fb0", "#e08a2e", "#4c9a62", "#8c66b5")


@dataclass(frozen=True)
class Bar:
    label: str
    procs: int
    ratio: float


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def _box(x: float, y: float, width: float, height: float, fill: str) -> str:
    return (f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" '
            f'height="{height:.1f}" fill="{fill}"/>')


def draw(bars: list[Bar]) -> str:
    """Bars start at 1x on a logarithmic axis, so a loss points left."""
    labels = list(dict.fromkeys(bar.label for bar in bars))
    procs = sorted({bar.procs for bar in bars})
    colour = {p: COLOURS[i % len(COLOURS)] for i, p in enumerate(procs)}
    row_height = len(procs) * BAR_HEIGHT + ROW_GAP
    floor = TOP + len(labels) * row_height
    shown = [bar.ratio for bar in bars]
    low = math.floor(math.log2(min(*shown, 0.5)))
    high = math.ceil(math.log2(max(*shown, 2)))

    def x(ratio: float) -> float:
        share = (math.log2(ratio) - low) / (high - low)
        return LEFT + share * (WIDTH - LEFT - RIGHT)

    parts = [_box(0, 0, WIDTH, floor + BOTTOM, "white"),
             _text(16, 24, "How many times better gort is than Go",
                   'font-size="15" font-weight="bold"')]
    for i, p in enumerate(procs):
        parts += [_box(16 + 64 * i, 38, 11, 11, colour[p]),
                  _text(32 + 64 * i, 48, f"{p} P")]
    for power in range(low, high + 1):
        at = x(2.0 ** power)
        parts += [_box(at, TOP - 4, 1, floor - TOP + 4,
                       "#ddd" if power else "#555"),
                  _text(at, floor + 16, f"{2.0 ** power:g}x",
                        'text-anchor="middle"')]
    for i, label in enumerate(labels):
        middle = TOP + i * row_height + (row_height - ROW_GAP) / 2
        parts.append(_text(LEFT - 12, middle + 4, label, 'text-anchor="end"'))
    for bar in bars:
        y = (TOP + labels.index(bar.label) * row_height
             + procs.index(bar.procs) * BAR_HEIGHT)
        left, right = sorted((x(1), x(bar.ratio)))
        parts.append(_box(left, y, right - left, BAR_HEIGHT - 1,
                          colour[bar.procs]))
        parts.append(_text(right + 5, y + 9, f"{bar.ratio:.2f}x",
                           'font-size="10"'))
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
        f'height="{floor + BOTTOM}" font-family="sans-serif" font-size="12">',
        *parts, "</svg>\n"])
