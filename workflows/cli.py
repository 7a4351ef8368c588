"""This is the `relext` command. Each subcommand imports what it needs when it runs."""

import functools
import inspect
import signal
import sys
from collections.abc import Callable
from dataclasses import MISSING, Field, asdict, fields, is_dataclass, replace
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import workflows
from kb.export.settings import ExportOptions
from kb.server.settings import ServeOptions
from relext_core import RelextError, console
from relext_core.progress import Reporter
from relext_core.request import TrainRequest, flag_of, type_of
from relext_core.settings import ModelOptions, ReadOptions, TrainOptions, require_choice
from workflows.help import help_text
from workflows.process import set_up_process
from workflows.settings import BuildRequest

app = typer.Typer(
    help="Build and query knowledge bases, and train and try their relation classifiers.",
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


def _parameter(option: Field[Any]) -> inspect.Parameter:
    default, about = ... if option.default is MISSING else option.default, option.metadata["help"]
    declared = typer.Option(default, flag_of(option.name), help=about)
    if not option.kw_only:
        declared = typer.Argument(metavar=option.name.upper(), help=about)
    kind = inspect.Parameter.KEYWORD_ONLY
    values = list[str] if default == () else type_of(option)  # such a flag can be repeated
    return inspect.Parameter(option.name, kind, default=declared, annotation=values)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Register a subcommand. An argument that is a class of options becomes one flag a field."""
    given = inspect.signature(function).parameters.values()
    groups: dict[str, Any] = {
        one.name: one.annotation for one in given if is_dataclass(one.annotation)
    }
    parameters = [one for one in given if one.name not in groups]
    parameters += [_parameter(option) for group in groups.values() for option in fields(group)]

    @functools.wraps(function)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        function(**values)

    class Grouped(TyperCommand):
        def get_help(self, ctx: Any) -> str:
            usage = f"{ctx.command_path} {' '.join(self.collect_usage_pieces(ctx))}"
            return help_text(usage, function.__doc__ or "", groups["request"], without="file")

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return app.command(cls=Grouped if "request" in groups else None)(run)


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
def build(request: BuildRequest) -> None:
    """Build a knowledge base from a corpus. With no options, from the bundled example."""
    workflows.build(**asdict(request))


@command
def train(request: TrainRequest) -> None:
    """Train a model on the labelled sentences in FILE, or on its text and --seed-facts."""
    from relext_core.training.stages import run_training

    run_training(request, again=True)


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
    from relext_core import storage
    from relext_core.evaluation.end_to_end import end_to_end
    from relext_core.evaluation.evaluator import evaluate
    from relext_core.evaluation.report import Inputs, require_report_folder, write_report
    from relext_core.evaluation.tuning import card_of, open_model
    from relext_core.mentions.dataset import read_dataset
    from relext_core.models.card import locate
    from relext_core.text.entity_types import unknown_types_remarks
    from workflows import reports

    if report:
        require_report_folder(report)
    loaded = open_model(model, using, reading, console.Terminal())
    data = read_dataset(
        file, reading, card_of(locate(model), "", Reporter()).classes.relations.names
    )
    for remark in data.remarks() + unknown_types_remarks(loaded.unknown_types(data.pairs)):
        console.say(remark)
    result = evaluate(loaded, data)
    if report:
        title = f"{storage.shown(model)} on {storage.shown(file)}"
        page = write_report(result, loaded, title, report, Inputs(model, data, [using, reading]))
        console.say(f"Wrote {storage.shown(page)}")
    texts = data.annotated(loaded.relations) if loaded.card.document else []
    raw = end_to_end(loaded.raw_text.reader, texts, loaded.relations) if texts else None
    if as_json:
        _print_json(reports.evaluation_json(result, raw) | {"rejected": data.tally.rows_rejected})
    else:
        print(reports.evaluation_text(result, raw))


@command
def predict(model: ModelFolder, file: File, using: ModelOptions, reading: ReadOptions) -> None:
    """Print each pair's relation as JSON Lines."""
    from relext_core.evaluation.tuning import open_model
    from relext_core.models.prediction import write_predictions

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
    from relext_core.evaluation import inspection
    from workflows import reports

    found = inspection.inspect(file, reading, vectors)
    if as_json:
        _print_json(reports.inspection_json(found))
    else:
        print(reports.inspection_text(found))
    if not (found.tally.pairs or found.raw_sentences):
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

    from kb.query import results
    from kb.query.reader import KnowledgeBase
    from kb.rdf import prefixes
    from workflows import reports

    require_choice("format", format, results.FORMATS)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python would hold Ctrl-C until the query ends
    base = KnowledgeBase(folder, console.Terminal())
    result = base.solve(sparql := sys.stdin.read() if sparql == "-" else sparql)
    for remark in reports.misnamed_relations(sparql, base.manifest):
        console.say(remark)
    if format == "table" and isinstance(result, pyoxigraph.QuerySolutions):
        from workflows.query_table import print_solutions

        print_solutions(result, prefixes.prefixes(base.manifest.base_iri))
    else:
        results.write_result(result, format, console.output())


@command
def export(folder: BaseFolder, options: ExportOptions) -> None:
    """Write the facts for Neo4j, Gephi, networkx, GraphRAG or a spreadsheet."""
    from kb.export.exportable import KnowledgeBase
    from relext_core import storage
    from relext_core.progress import counted

    done = KnowledgeBase(folder, console.Terminal()).export(**asdict(options))
    facts, nodes = counted(done.facts, "fact"), counted(done.nodes, "node")
    console.say(f"Wrote {facts} and their {nodes} to {storage.shown(options.out)}.")
    if done.command:
        console.say("Stop Neo4j, and import them into an empty database with:")
        print(done.command)


@command
def serve(folder: BaseFolder, options: ServeOptions) -> None:
    """Serve an explorer, and SPARQL at /sparql. It follows new builds."""
    from kb.server.app import run_server

    run_server(folder, options, console.Terminal())


@command
def clean(folder: BaseFolder) -> None:
    """Remove earlier builds, their sentences and their models. The current build stays whole."""
    from kb.build import cleanup

    freed = cleanup.clean(folder, console.Terminal())
    console.say(f"Freed {freed / 1e6:,.1f} MB.")


def main() -> None:
    """Run the command. A fault that the user can mend is one line, and exit status 1."""
    set_up_process()
    try:
        app()
    except RelextError as error:
        console.fail(str(error))
        sys.exit(1)
