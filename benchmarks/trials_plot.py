"""The simulation's plot, as plain SVG."""

from html import escape

LABELS, PANEL, BAR, ROW, TOP = 200, 290, 220, 34, 88
COLOURS = ("#1f6fb2", "#d9822b")


def bars(title: str, rows: dict[str, dict[str, float]], panels: dict[str, tuple[str, str]]) -> str:
    """One panel beside another, each with two shares for every row."""
    width, height = LABELS + PANEL * len(panels), TOP + ROW * len(rows) + 8
    parts = [_box(0, 0, width, height, "white"), _text(12, 22, title, 'font-weight="bold"')]
    for index, name in enumerate(rows):
        parts.append(_text(LABELS - 12, TOP + ROW * index + 17, name, 'text-anchor="end"'))
    for place, (heading, columns) in enumerate(panels.items()):
        left = LABELS + PANEL * place
        parts.append(_text(left, 52, heading, 'font-weight="bold"'))
        for order, (column, colour) in enumerate(zip(columns, COLOURS, strict=True)):
            parts.append(_box(left + 100 * order, 62, 11, 11, colour))
            parts.append(_text(left + 100 * order + 16, 72, column.rpartition(" ")[2]))
            for index, row in enumerate(rows.values()):
                top, length = TOP + ROW * index + 13 * order, max(1, round(BAR * row[column]))
                parts.append(_box(left, top, length, 12, colour))
                parts.append(_text(left + length + 5, top + 10, f"{row[column]:.0%}"))
    body = "\n".join(parts)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'font-family="sans-serif" font-size="12" fill="#222">\n{body}\n</svg>\n'
    )


def _box(x: int, y: int, width: int, height: int, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>'


def _text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'
