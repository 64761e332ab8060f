"""A bar chart as SVG: each bar is a median, and its whisker the least and the most."""

from html import escape

LEFT, WIDTH, ROW = 210, 460, 28


def bars(title, rows):
    scale = WIDTH / max(figure["max"] for figure in rows.values())
    parts = [f'<text x="12" y="24" font-weight="bold">{escape(title)}</text>']
    for number, (name, figure) in enumerate(rows.items()):
        y, colour = 42 + number * ROW, "#1f6feb" if name.startswith("Jumar") else "#9aa4af"
        least, median, most = (round(LEFT + figure[key] * scale) for key in ("min", "median", "max"))
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{max(median - LEFT, 1)}" height="20" fill="{colour}"/>',
            f'<path d="M{least} {y + 10}H{most}" stroke="#24292f"/>',
            f'<text x="{most + 6}" y="{y + 14}">{figure["median"]:,.0f}</text>',
        ]
    size = f'width="{LEFT + WIDTH + 70}" height="{52 + len(rows) * ROW}"'
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#24292f">'
    return "\n".join([frame, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
