"""Render tables of text as plain text, HTML, LaTeX and Markdown. Users' text stays text."""

import html
import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

_LATEX = {
    **{sign: "\\" + sign for sign in "_$%&#{}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # after \\ they would be its arguments
    "\\": r"\textbackslash{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "~": r"$\sim$",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
}


class Sheet(NamedTuple):
    """A table whose cells are already text.

    `alignment` has "l" or "r" for each column; `header` may be empty.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    alignment: str


class Page(NamedTuple):
    """A title, some tables, and notes below them."""

    title: Sequence[str]
    sheets: Sequence[Sheet]
    notes: Sequence[str]


def _one_line(text: str) -> str:
    return re.sub(r"[\r\n\t\f\v]+", " ", text)


def escape_latex(text: str) -> str:
    """Escape text for LaTeX."""
    return "".join(_LATEX.get(sign, sign) for sign in _one_line(text))


def as_text(page: Page) -> str:
    """Lay the page out in fixed-width columns."""
    tables = [
        [[_one_line(c) for c in row] for row in (s.header, *s.rows) if row] for s in page.sheets
    ]
    widths = [[max(map(len, column)) for column in zip(*table, strict=True)] for table in tables]
    width = max(
        78 if page.sheets and not page.sheets[0].header else 40,
        *(sum(each) + 2 * (len(each) - 1) for each in widths),
    )
    lines = [line for text in page.title for line in textwrap.wrap(text, width)]
    for sheet, table, columns in zip(page.sheets, tables, widths, strict=True):
        spare = width - sum(columns) - 2 * (len(columns) - 1)
        rows = [_text_row(row, columns, sheet.alignment, spare) for row in table]
        lines += ["=" * width, *([rows[0], "-" * width, *rows[1:]] if sheet.header else rows)]
    lines.append("=" * width)
    lines += [
        line for note in page.notes for line in textwrap.wrap(note, width, subsequent_indent="  ")
    ]
    return "\n".join(lines)


def _text_row(cells: Sequence[str], widths: Sequence[int], alignment: str, spare: int) -> str:
    """Share the spare width among the gaps between the columns."""
    each, extra = divmod(spare, max(len(cells) - 1, 1))
    padded = [
        cell.ljust(width) if side == "l" else cell.rjust(width)
        for cell, width, side in zip(cells, widths, alignment, strict=True)
    ]
    return (" " * (2 + each)).join([padded[0] + " " * extra, *padded[1:]]).rstrip()


def as_html(page: Page) -> str:
    """Write the page as an HTML fragment."""
    title = "<br>".join(map(_escape_html, page.title))
    parts = [f"<p><strong>{title}</strong></p>"] if title else []
    for sheet in page.sheets:
        head = (
            f"<thead>{_html_row(sheet.header, sheet.alignment, 'th')}</thead>"
            if sheet.header
            else ""
        )
        body = "\n".join(_html_row(row, sheet.alignment, "td") for row in sheet.rows)
        parts.append(f'<table style="margin-bottom: 1em">{head}<tbody>\n{body}\n</tbody></table>')
    parts += [f"<p><small>{_escape_html(note)}</small></p>" for note in page.notes]
    return '<div class="ssanova tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"


def _escape_html(text: str) -> str:
    # A notebook reads what lies between two dollar signs of one text node as mathematics.
    return html.escape(text).replace("$", "<span>$</span>")


def _html_row(cells: Sequence[str], alignment: str, tag: str) -> str:
    sides = ("left" if side == "l" else "right" for side in alignment)
    pairs = zip(cells, sides, strict=True)
    inner = (
        f'<{tag} style="text-align: {side}">{_escape_html(cell)}</{tag}>' for cell, side in pairs
    )
    return f"<tr>{''.join(inner)}</tr>"


def as_latex(page: Page) -> str:
    """Write the page as one floating table, with the rules of booktabs."""
    lines = [r"\begin{table}[htbp]", r"\centering\small"]
    if page.title:
        lines.append(r"\caption{" + ": ".join(map(escape_latex, page.title)) + "}")
    for sheet in page.sheets:
        head = [_latex_row(sheet.header), r"\midrule"] if sheet.header else []
        body = [r"\toprule", *head, *map(_latex_row, sheet.rows), r"\bottomrule"]
        lines += [
            rf"\begin{{tabular}}{{{sheet.alignment}}}",
            *body,
            r"\end{tabular}",
            r"\par\medskip",
        ]
    if page.notes:
        notes = (r"\par" + "\n").join(map(escape_latex, page.notes))
        lines.append(r"{\footnotesize\raggedright " + notes + r"\par}")
    return "\n".join([*lines, r"\end{table}"])


def _latex_row(cells: Sequence[str]) -> str:
    # A hyphen that starts a number is a minus sign.
    return (
        " & ".join(re.sub(r"(?:^|(?<=[ (]))-(?=\d)", "$-$", escape_latex(c)) for c in cells)
        + r" \\"
    )


def as_markdown(page: Page) -> str:
    """Write the page as pipe tables."""
    parts = [f"**{_escape_markdown(line)}**" for line in page.title]
    for sheet in page.sheets:
        rows = [sheet.header or [""] * len(sheet.alignment), *sheet.rows]
        lines = ["| " + " | ".join(map(_escape_markdown, row)) + " |" for row in rows]
        lines.insert(
            1, "|" + "".join(":---|" if side == "l" else "---:|" for side in sheet.alignment)
        )
        parts.append("\n".join(lines))
    return "\n\n".join([*parts, *map(_escape_markdown, page.notes)])


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_{}\[\]<>#|$&~%^!@])", r"\\\1", _one_line(text).strip())
