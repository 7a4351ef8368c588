"""The `relext` command. Each subcommand imports what it needs when it runs."""

import functools
import inspect
import signal
import sys
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Annotated, Any

import typer

from kb.server.settings import ServeOptions
from relext_core import RelextError
from relext_core.settings import ModelOptions, ReadOptions, TrainOptions, require_choice
from workflows import console
from workflows.process import set_up_process

app = typer.Typer(
    help="Train and try relation classifiers, and query knowledge bases. "
    "To build one: luigi --module workflows BuildKB",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

File = Annotated[str, typer.Argument(metavar="FILE", help="A file, folder, glob or URL.")]
ModelFolder = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model's folder, or general or wikidata.")
]
BaseFolder = Annotated[str, typer.Argument(metavar="KB", help="A knowledge base's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Register a subcommand. An argument that is a class of options becomes one flag a field."""
    given = inspect.signature(function).parameters.values()
    groups = {one.name: one.annotation for one in given if is_dataclass(one.annotation)}
    parameters = [one for one in given if one.name not in groups] + [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=typer.Option(
                field.default, f"--{field.name.replace('_', '-')}", help=field.metadata["help"]
            ),
            annotation=field.type,
        )
        for group in groups.values()
        for field in fields(group)
    ]

    @functools.wraps(function)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})  # type: ignore[operator]
        function(**values)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return app.command()(run)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("relext-kb"))
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, help="Show the version.")


@app.callback()
def _options(_: Annotated[bool, _VERSION] = False) -> None:
    pass


def _print_json(content: Any) -> None:
    import orjson

    console.output().write(orjson.dumps(content, option=orjson.OPT_INDENT_2) + b"\n")


@command
def train(
    file: File,
    out: Annotated[str, typer.Option(help="The folder to save the model in.")],
    options: TrainOptions,
    reading: ReadOptions,
    corpus: Annotated[str, typer.Option(help="More text for --vectors corpus.")] = "",
    corpus_format: Annotated[str, typer.Option(help="--format for --corpus and --transfer.")] = "",
    corpus_columns: Annotated[str, typer.Option(help="--columns for the same.")] = "",
) -> None:
    """Train a model on labelled sentences, or on text and --seed-facts."""
    from relext_core.training.job import Training
    from workflows import reports

    job = Training(
        data=file,
        reading=reading,
        options=options,
        corpus=corpus,
        corpus_reading=replace(reading, format=corpus_format, columns=corpus_columns),
    )
    console.say(reports.trained(job.run(out, console.Terminal()), out))


@command
def evaluate(
    model: ModelFolder,
    file: File,
    using: ModelOptions,
    reading: ReadOptions,
    as_json: AsJson = False,
    report: Annotated[str, typer.Option(metavar="DIR", help="Write an HTML report there.")] = "",
) -> None:
    """Score a model on labelled sentences."""
    from relext_core import evaluation, storage
    from relext_core.entity_types import unknown_types_remarks
    from relext_core.labelled import read_labelled
    from relext_core.models.card import locate
    from relext_core.models.loading import known_labels, open_model
    from relext_core.report import require_report_folder, write_report
    from workflows import reports

    if report:
        require_report_folder(report)
    loaded = open_model(model, using, reading, console.Terminal())
    data = read_labelled(file, reading, known_labels(locate(model)))
    for remark in data.remarks() + unknown_types_remarks(loaded.unknown_types(data.pairs)):
        console.say(remark)
    result = evaluation.evaluate(loaded, data)
    if report:
        title = f"{storage.shown(model)} on {storage.shown(file)}"
        console.say(f"Wrote {storage.shown(write_report(result, loaded, title, report))}")
    if as_json:
        _print_json(reports.evaluation_json(result) | {"rejected": data.tally.rows_rejected})
    else:
        print(reports.evaluation_text(result))


@command
def predict(model: ModelFolder, file: File, using: ModelOptions, reading: ReadOptions) -> None:
    """Print each pair's relation as JSON Lines."""
    from relext_core.models.loading import open_model
    from relext_core.prediction import write_predictions

    loaded = open_model(model, using, replace(reading, format="", columns=""), console.Terminal())
    write_predictions(loaded, file, reading, console.output(), console.Terminal())


@command
def check(
    file: File,
    reading: ReadOptions,
    as_json: AsJson = False,
    vectors: Annotated[
        str, typer.Option(help="The vectors whose coverage to measure.")
    ] = TrainOptions.vectors,
) -> None:
    """Show how a file is read, and what is wrong with it."""
    from relext_core import inspection
    from workflows import reports

    found = inspection.inspect(file, reading, vectors)
    if as_json:
        _print_json(reports.inspection_json(found))
    else:
        print(reports.inspection_text(found))
    if not found.tally.pairs:
        raise RelextError("No pair could be read.")


@command
def query(
    folder: BaseFolder,
    sparql: Annotated[
        str, typer.Argument(metavar="SPARQL", help="A query, or - to read it from stdin.")
    ],
    format: Annotated[str, typer.Option(help="table, json, tsv or csv.")] = "table",
) -> None:
    """Run a SPARQL query. The prefixes ent:, rel:, type:, kb: and the usual ones are declared."""
    import pyoxigraph

    from kb import prefixes, results
    from kb.reader import KnowledgeBase

    require_choice("format", format, results.FORMATS)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python would hold Ctrl-C until the query ends
    base = KnowledgeBase(folder, console.Terminal())
    result = base.solve(sys.stdin.read() if sparql == "-" else sparql)
    if format == "table" and isinstance(result, pyoxigraph.QuerySolutions):
        from workflows.query_table import print_solutions

        print_solutions(result, prefixes.prefixes(base.manifest.base_iri))
    else:
        results.write_result(result, format, console.output())


@command
def serve(folder: BaseFolder, options: ServeOptions) -> None:
    """Serve an explorer, and SPARQL at /sparql. It follows new builds, and only reads."""
    from kb.server.app import run_server

    run_server(folder, options, console.Terminal())


@command
def clean(folder: BaseFolder) -> None:
    """Remove earlier builds, their sentences and their models. The current build stays whole."""
    from kb import lifecycle

    freed = lifecycle.clean(folder, console.Terminal())
    console.say(f"Freed {freed / 1e6:,.1f} MB.")


def main() -> None:
    set_up_process()
    try:
        app()
    except RelextError as error:
        console.fail(str(error))
        sys.exit(1)
