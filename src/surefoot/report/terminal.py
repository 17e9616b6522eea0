"""Results as Rich renderables, and as plain text. Nothing here is read as markup."""

import io
from collections.abc import Iterable

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from surefoot.core.frontier import FrontierResult
from surefoot.core.results import Result
from surefoot.report import sentences, tables
from surefoot.report.display import Flag, Table, Tone
from surefoot.report.evidence import estimates_table
from surefoot.report.policy_tables import small_choices_table

TEXT_WIDTH = 100
_STYLES: dict[Tone, str] = {"good": "green", "bad": "bold red", "doubt": "yellow"}
_SMALL_POLICY = 20


def _cell(cell: str | Flag) -> Text:
    return Text(cell.text, _STYLES[cell.tone]) if isinstance(cell, Flag) else Text(cell)


def table_view(table: Table) -> RenderableType:
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, show_header=any(table.columns))
    for name, side in zip(table.columns, table.align, strict=True):
        # A narrow window folds a cell, since cutting a number short would change it.
        grid.add_column(Text(name), justify="left" if side == "l" else "right", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(_cell, row))
    caption = [Text(table.caption, "dim")] if table.caption else []
    return Group(Text(table.title, "bold"), grid, *caption)


def stacked(blocks: Iterable[RenderableType | Table | None]) -> RenderableType:
    """The blocks that are not empty, with a blank line between each two."""
    parts: list[RenderableType] = []
    for block in filter(None, blocks):
        view = table_view(block) if isinstance(block, Table) else block
        parts += [Text(), Text(view) if isinstance(view, str) else view]
    return Group(*parts[1:])


def headline(status: Flag, verdict: str, basis: str) -> RenderableType:
    return Group(Text.assemble(_cell(status), ": ", (verdict, "bold")), Text(basis, "dim"))


def result_view(result: Result) -> RenderableType:
    status, basis = sentences.status_flag(result), sentences.problem_text(result.problem)
    return stacked(
        [
            headline(status, sentences.verdict(result), basis),
            tables.objective_table(result),
            tables.limits_table(result),
            tables.components_table(result),
            estimates_table(result),
            small_choices_table(result.policy, _SMALL_POLICY),
            "\n".join(sentences.remarks(result)),
        ]
    )


def frontier_view(frontier: FrontierResult) -> RenderableType:
    verdict = Text(sentences.frontier_verdict(frontier), "bold")
    notes = sentences.notes(frontier.results[0]) if frontier.results else []
    return stacked([verdict, tables.frontier_table(frontier), "\n".join(notes)])


def as_text(view: RenderableType, console: Console | None = None) -> str:
    """What a console would print, less the padding at the ends of lines. By default, uncoloured."""
    console = console or Console(
        file=io.StringIO(), width=TEXT_WIDTH, color_system=None, force_jupyter=False
    )
    with console.capture() as capture:
        console.print(view)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def result_text(result: Result) -> str:
    return as_text(result_view(result))


def frontier_text(frontier: FrontierResult) -> str:
    return as_text(frontier_view(frontier))
