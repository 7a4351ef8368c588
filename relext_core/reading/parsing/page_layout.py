"""The lines of printed pages become paragraphs, without headers, footers and page numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from relext_core.reading.parsing.document import Document, tidy, title_of
from relext_core.reading.parsing.rows import Run
from relext_core.reading.parsing.wrapping import BULLET, Line, paragraphs_of, runs_on

_PAGE_NUMBER = re.compile(
    r"(?i)[-–— ]*(?:page |p\. ?)?(?:\d{1,4}|[ivx]{1,6})(?: ?(?:of|/) ?\d+)?[-–— ]*"
)
_NUMBERED = re.compile(r"\bPage \d+(?: of \d+)?$|^Page \d+ [^a-z]|\bpage \d+ of \d+$")
_ADDRESS = re.compile(r"https?://[^\s…]+(?<!\.\.\.)")
_MARGIN, _EDGE = 0.15, 0.04  # of a page's height, in which a header can lie, and only a header
_SHORTEST_FULL = 24  # characters; a shorter line that fills its column is a table's cell
_LOOKS_BACK = 12  # blocks


class Page(NamedTuple):
    """This holds a page's runs in the order they are drawn, and its left, top, right and bottom."""

    runs: list[Run]
    box: tuple[float, float, float, float]


type Flow = list[tuple[int, list[Run]]]  # blocks in the order of reading, with their pages


def _outer_rows(page: Page) -> Iterator[list[Run]]:
    """Yield the rows, up to three at each end of a page, that a gap parts from its body."""
    _, top, _, bottom = page.box
    for edge in (top, bottom):
        near = sorted(page.runs, key=lambda run: abs(run.top + run.bottom - 2 * edge))
        rows: list[list[Run]] = []
        for _ in range(3):
            if not near or abs(near[0].top - edge) > _MARGIN * (bottom - top):
                break
            rows.append([run for run in near if run is near[0] or run.shares_row(near[0])])
            last, near = near[0], [run for run in near if run not in rows[-1]]
            is_apart = not near or abs(near[0].top - last.top) > 1.4 * last.height
            if is_apart or _PAGE_NUMBER.fullmatch(last.text):
                yield from rows
                rows = []


def _keys(run: Run, page: int) -> Iterator[tuple[str, int, int]]:
    """Yield what a header has on every page: its place, its words, and any page number's lead."""
    if len(run.text) > 4:  # a table's short cells recur too
        yield run.text, 0, round(run.top / 4)
    for found in re.finditer(r"\d{1,4}", run.text):
        words = f"{run.text[: found.start()]}\n{run.text[found.end() :]}"
        yield words, int(found[0]) - page, round(run.top / 4)


def _furniture(pages: list[Page], body: float) -> list[set[Run]]:
    """Return each page's headers and footers: what recurs, is numbered, or is small and outside."""

    rows = [list(_outer_rows(page)) for page in pages]
    seen = Counter(
        one
        for at, some in enumerate(rows)
        for one in {k for row in some for run in row for k in _keys(run, at)}
    )

    def is_furniture(run: Run, row: list[Run], number: int) -> bool:
        top, bottom = pages[number].box[1::2]
        is_outside = min(run.top - top, bottom - run.bottom) < _EDGE * (bottom - top)
        is_number = _PAGE_NUMBER.fullmatch(run.text) and not (row[1:] and run.text.isalnum())
        is_own = _NUMBERED.search(run.text) or (run.text == str(number + 1) and len(row) < 3)
        recurs = any(seen[key] > 1 for key in _keys(run, number))
        return bool(recurs or is_number or is_own or (is_outside and run.height < 0.9 * body))

    return [
        {run for row in some if any(is_furniture(one, row, number) for one in row) for run in row}
        for number, some in enumerate(rows)
    ]


def _blocks(runs: list[Run]) -> list[list[Run]]:
    """Stack the runs of one font that stand below each other, as those of a column do."""
    blocks: list[list[Run]] = []
    for run in runs:
        for block in blocks[: -_LOOKS_BACK - 1 : -1]:
            last = block[-1]
            if last.left < run.right and run.left < last.right + 2 * last.height:
                is_below = 0.5 * last.height < run.top - last.top < 3 * last.height
                if is_below and last.shares_font(run):
                    block.append(run)
                    break
        else:
            blocks.append([run])
    return blocks


def _with_headings_joined(block: list[Run], body: float) -> list[Run]:
    """Make one line of a heading that takes two or three."""
    is_tight = all(after.top - run.top < 1.3 * run.height for run, after in pairwise(block))
    if block[0].height < 1.15 * body or len(block) > 3 or not is_tight:
        return block
    return [block[0]._replace(text=" ".join(run.text for run in block))]


def _are_full(
    block: list[Run], after: Run | None, wrapped: list[Run], margin: float
) -> Iterator[bool]:
    """The nearest line that is known to be wrapped shows where a line's column ends."""
    wrapped = [one for one in wrapped if one.left < block[0].right and block[0].left < one.right]
    for at, (run, following) in enumerate(zip(block, [*block[1:], after], strict=True)):
        nearest = min(((abs(one.top - run.top), one.right) for one in wrapped), default=(0, margin))
        edges = (one.right for one in block[max(at - 3, 0) : at + 4])
        room = max(nearest[1], *edges) - run.right - run.height
        yield bool(following and len(run.text) >= _SHORTEST_FULL and room < following.lead)


def _wrapped(flow: Flow) -> Iterator[tuple[int, Run, Run]]:
    """Yield the lines that run on by their words, each with its page and the next line."""
    for number, block in flow:
        yield from ((number, a, b) for a, b in pairwise(block) if runs_on(a.text, b.text))


def _lines(flow: Flow, pages: list[Page]) -> Iterator[Line]:
    steps, wrapped = defaultdict(list), defaultdict(list)
    for number, run, following in _wrapped(flow):
        steps[round(run.height)].append(following.top - run.top)
        wrapped[number].append(run)
    spacings = {height: median_low(some) for height, some in steps.items()}
    last, was_full, last_page = None, False, -1
    for at, (number, block) in enumerate(flow):
        spacing, (left, _, right, _) = spacings.get(round(block[0].height)), pages[number].box
        margin = right - (min(run.left for run in block) - left)  # if both are equal
        after = flow[at + 1][1][0] if at + 1 < len(flow) else None
        for run, is_full in zip(
            block, _are_full(block, after, wrapped[number], margin), strict=True
        ):
            if not last or not last.shares_font(run):
                opens = True
            elif was_full and runs_on(last.text, run.text):
                opens = False
            elif run is block[0]:
                opens = not was_full or (number == last_page and run.top > last.top - run.height)
            else:
                opens = run.top - last.top > (1.12 * spacing if spacing else 1.4 * run.height)
            yield Line(run.text, opens, is_full)
            last, was_full, last_page = run, is_full, number


def _paragraphs(blocks: Flow, pages: list[Page]) -> Iterator[tuple[str, list[tuple[int, int]]]]:
    """Yield each paragraph, with the page and the place in it of each of its lines."""
    numbers = [number for number, block in blocks for _ in block]
    for first, text, starts in paragraphs_of(list(_lines(blocks, pages))):
        bullet = BULLET.match(text)
        cut = bullet.end() if bullet and "." not in bullet[0] else 0
        if (text := tidy(text[cut:])) and not BULLET.fullmatch(f"{text} "):
            yield text, [(numbers[first + at], max(one - cut, 0)) for at, one in enumerate(starts)]


def laid_out(pages: list[Page], title: str) -> Document:
    """Return the text of some pages, with its title, and its address if a footer gives that."""
    sizes = Counter[float]()
    for run in (run for page in pages for run in page.runs):
        sizes[round(run.height, 1)] += len(run.text)
    body = max(sizes, key=sizes.__getitem__, default=0.0)
    furniture = _furniture(pages, body)
    flows: tuple[Flow, Flow] = [], []
    for number, page in enumerate(pages):
        blocks = _blocks([run for run in page.runs if run not in furniture[number]])
        for block in blocks:
            flows[block[0].height < 0.9 * body].append((number, _with_headings_joined(block, body)))
    # Notes and captions flow apart, since a sentence of the body can run on past them.
    text, notes = (list(_paragraphs(flow, pages)) for flow in flows)
    paragraphs = sorted(text + notes, key=lambda one: (one[1][0][0], one[1][-1][0]))
    page_starts, size = [0], 0
    for paragraph, lines in paragraphs:
        for number, start in lines:
            page_starts += [size + start] * (number + 1 - len(page_starts))
        size += len(paragraph) + 1
    texts = [paragraph for paragraph, _ in paragraphs]
    addresses = (run.text for some in furniture[:1] for run in some if _ADDRESS.fullmatch(run.text))
    return Document(
        texts, title_of(texts, title), min(addresses, default=None), page_starts=page_starts
    )
