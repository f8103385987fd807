"""The `tgbench` command. Each subcommand imports its module when it runs, so that `--help` is fast."""

import logging
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from tgbench.commands.config_options import create_planner, load_config_from_options, parse_assignments
from tgbench.errors import InputError, format_error, is_reportable
from tgbench.toolkit.prediction.options import PredictionOptions
from tgbench.toolkit.tables.input_stream import get_input_path
from tgbench.training.allocator import retain_freed_memory
from tgbench.training.garbage_collection import reduce_full_collections

if TYPE_CHECKING:
    from tgbench.corpus.read_options import ReadOptions

app = typer.Typer(
    help="Benchmarks of graph-based text classifiers. Run the workflow itself with `snakemake`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _create_read_option(*flags: str, help: str) -> Any:
    return Option(*flags, help=help, rich_help_panel="If the file is ambiguous", show_default=False)


def _check_device(device: str) -> str:
    from tgbench.schema import DEVICE_PATTERN

    if not re.fullmatch(DEVICE_PATTERN, device):
        raise InputError(f"--device must be auto, cpu, cuda or cuda:N, got {device!r}. For an NVIDIA GPU, use cuda.")
    return device


ConfigFiles = Annotated[
    list[Path] | None, Option("--configfile", help="One or more files that override config/config.yaml.")
]
Overrides = Annotated[list[str] | None, Option("--config", help="One or more KEY=VALUE, as for snakemake.")]
ExtraArguments = Annotated[list[str] | None, Argument(hidden=True, metavar="")]
File = Annotated[
    Path, Argument(help="CSV, TSV, JSON, fastText, Parquet or Excel, optionally compressed; `-` is standard input.")
]
Text = Annotated[
    list[str] | None,
    Option(help="The column of texts: its name, or its number from 1. Repeat it to join columns.", show_default="text"),
]
Label = Annotated[
    str | None, Option(help="The column of labels. A blank one marks an unlabelled row.", show_default="label")
]
ClassNames = Annotated[
    Path | None,
    Option(help="A file with a class on each line, `NAME` or `NAME: DESCRIPTION`. It may replace or join the labels."),
]
ModelDirectory = Annotated[Path, Argument(help="A saved model.")]
ModelText = Annotated[
    list[str] | None, Option(help="The column of texts; may be repeated. By default, as in training.")
]
ModelFile = Annotated[Path | None, Option(help="The .py file, if the model is your own.")]
OptionalOutput = Annotated[
    Path | None, Option(help=".csv, .tsv, .jsonl, .json, .parquet or .xlsx; by default, CSV on stdout.")
]
Encoder = Annotated[
    str, Option(help="A hub name or a directory; `auto` selects a small encoder for the texts' language.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.", callback=_check_device)]
EscapeFormulas = Annotated[
    bool, Option(help="In a .csv or .tsv file, prefix an apostrophe to cells that a spreadsheet would evaluate.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace this command's earlier output at --out.")]
Encoding = Annotated[str | None, _create_read_option(help="The text encoding, such as windows-1250.")]
Separator = Annotated[str | None, _create_read_option(help="One character, `tab` or `none`.")]
Quotes = Annotated[
    bool | None, _create_read_option(help="Whether quotation marks enclose cells, or are part of the texts.")
]
Header = Annotated[
    bool | None, _create_read_option(help="For columns given by number: whether the first row names them.")
]
Sheet = Annotated[str | None, _create_read_option(help="The sheet to read from a workbook.")]
SimilarLabels = Annotated[str, _create_read_option(help="`merge` or `keep` labels such as Bug and bug, or 1 and 1.0.")]
Unlabelled = Annotated[
    str | None, _create_read_option(help="A label that marks an unlabelled row, such as -1; '' makes -1 a class.")
]


@app.command()
def compare(
    file: File,
    out: Annotated[Path, Option(help="A directory for the report, the best model and the labelled rows.")],
    text: Text = None,
    label: Label = None,
    class_names: ClassNames = None,
    model: Annotated[
        list[str] | None, Option(help="A name or a .py file, instead of the default models; may be repeated.")
    ] = None,
    encoder: Encoder = "auto",
    device: Device = "auto",
    cores: Annotated[int | None, Option(min=1, help="The number of CPU cores; all by default.")] = None,
    overwrite: Overwrite = False,
    escape_formulas: EscapeFormulas = True,
    encoding: Encoding = None,
    separator: Separator = None,
    quotes: Quotes = None,
    header: Header = None,
    sheet: Sheet = None,
    similar_labels: SimilarLabels = "refuse",
    unlabelled: Unlabelled = None,
) -> None:
    """Rank models on your file by cross-validation, save the best, and label the unlabelled rows."""
    read_options = _parse_read_options(locals())
    from tgbench.commands.compare import compare_models

    compare_models(
        get_input_path(file),
        out,
        text_columns=text or ["text"],
        label_column=label,
        class_names_path=class_names,
        read_options=read_options,
        models=model or [],
        encoder=encoder,
        device=device,
        core_count=cores,
        overwrite=overwrite,
        escape_formulas=escape_formulas,
    )


@app.command()
def train(
    file: File,
    out: Annotated[Path, Option(help="A directory for the model.")],
    text: Text = None,
    label: Label = None,
    class_names: ClassNames = None,
    model: Annotated[str, Option(help="A name from `tgbench list`, or a .py file.")] = "knn-smooth",
    setting: Annotated[
        list[str] | None, Option("--set", help="KEY=VALUE, a setting of the model; may be repeated.")
    ] = None,
    encoder: Encoder = "auto",
    vectors: Annotated[str, Option(help="As in a config; `auto` derives them from the encoder.")] = "auto",
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
    overwrite: Overwrite = False,
    encoding: Encoding = None,
    separator: Separator = None,
    quotes: Quotes = None,
    header: Header = None,
    sheet: Sheet = None,
    similar_labels: SimilarLabels = "refuse",
    unlabelled: Unlabelled = None,
) -> None:
    """Train one model on your file, and save it."""
    read_options = _parse_read_options(locals())
    from tgbench.commands.train import train_model

    parameters = {"model": model, "settings": parse_assignments(setting or []), "encoder": encoder, "vectors": vectors}
    train_model(
        get_input_path(file),
        out,
        text_columns=text or ["text"],
        label_column=label,
        class_names_path=class_names,
        read_options=read_options,
        parameters=parameters | {"seed": seed, "device": device},
        overwrite=overwrite,
    )


@app.command()
def predict(
    model_directory: ModelDirectory,
    file: File,
    text: ModelText = None,
    out: OptionalOutput = None,
    model: ModelFile = None,
    top_k: Annotated[
        int | None, Option(metavar="K", help="Add the K most probable labels, each with its confidence.")
    ] = None,
    min_confidence: Annotated[
        float | None, Option(metavar="P", help="Leave `predicted` blank if its confidence is below P, from 0 to 1.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add the row numbers of the three nearest labelled rows of the training file.")
    ] = False,
    fast: Annotated[
        bool, Option("--fast", help="For large files: a small student model labels the rows on which it is certain.")
    ] = False,
    device: Device = "auto",
    overwrite: Overwrite = False,
    escape_formulas: EscapeFormulas = True,
    encoding: Encoding = None,
    separator: Separator = None,
    quotes: Quotes = None,
    header: Header = None,
    sheet: Sheet = None,
) -> None:
    """Add `predicted`, `confidence` and, for a model with an encoder, `out_of_scope` to each row of a file."""
    read_options = _parse_read_options(locals())
    options = PredictionOptions(top_k, min_confidence, explain, fast)
    from tgbench.commands.predict import predict_file

    logging.getLogger("tgbench").setLevel(logging.WARNING)
    predict_file(
        model_directory,
        get_input_path(file),
        out,
        text_columns=text,
        read_options=read_options,
        options=options,
        model_file=model,
        device=device,
        overwrite=overwrite,
        escape_formulas=escape_formulas,
    )


@app.command()
def evaluate(
    model_directory: ModelDirectory,
    file: File,
    text: ModelText = None,
    label: Label = None,
    keep_seen: Annotated[
        bool,
        Option("--keep-seen", help="Also score the rows that the model was trained on, which inflates the scores."),
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object, with every confusion.")] = False,
    model: ModelFile = None,
    device: Device = "auto",
    encoding: Encoding = None,
    separator: Separator = None,
    quotes: Quotes = None,
    header: Header = None,
    sheet: Sheet = None,
    similar_labels: SimilarLabels = "refuse",
    unlabelled: Unlabelled = None,
) -> None:
    """Score a saved model on a labelled file: accuracy, macro-F1, classes, confusions, calibration and coverage."""
    read_options = _parse_read_options(locals())
    from tgbench.commands.evaluate import evaluate_file

    logging.getLogger("tgbench").setLevel(logging.WARNING)
    evaluate_file(
        model_directory,
        get_input_path(file),
        text_columns=text,
        label_column=label or "label",
        read_options=read_options,
        model_file=model,
        device=device,
        keep_seen=keep_seen,
        as_json=as_json,
    )


@app.command()
def suggest(
    file: File,
    count: Annotated[int, Option(metavar="N", help="How many rows to suggest, at most 5,000.")],
    text: Text = None,
    label: Label = None,
    out: OptionalOutput = None,
    encoder: Encoder = "auto",
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
    overwrite: Overwrite = False,
    escape_formulas: EscapeFormulas = True,
    encoding: Encoding = None,
    separator: Separator = None,
    quotes: Quotes = None,
    header: Header = None,
    sheet: Sheet = None,
    similar_labels: SimilarLabels = "refuse",
    unlabelled: Unlabelled = None,
) -> None:
    """Write the unlabelled rows that are most worth labelling. The file needs no labels."""
    read_options = _parse_read_options(locals())
    from tgbench.commands.suggest import suggest_rows

    suggest_rows(
        get_input_path(file),
        out,
        count=count,
        text_columns=text or ["text"],
        label_column=label,
        read_options=read_options,
        encoder=encoder,
        seed=seed,
        device=device,
        overwrite=overwrite,
        escape_formulas=escape_formulas,
    )


@app.command()
def merge_labels(
    file: File,
    labels: Annotated[Path, Argument(help="The output of `suggest`, or label_issues.csv, with your labels in it.")],
    out: Annotated[Path, Option(help="A new .csv, .tsv, .jsonl, .json, .parquet or .xlsx file.")],
    text: Text = None,
    label: Label = None,
    overwrite: Overwrite = False,
    escape_formulas: EscapeFormulas = True,
    encoding: Encoding = None,
    separator: Separator = None,
    quotes: Quotes = None,
    header: Header = None,
    sheet: Sheet = None,
    similar_labels: SimilarLabels = "refuse",
    unlabelled: Unlabelled = None,
) -> None:
    """Copy a file, with the labels that you gave to its suggested or doubtful rows."""
    read_options = _parse_read_options(locals())
    from tgbench.commands.merge_labels import merge_labels

    merge_labels(
        get_input_path(file),
        get_input_path(labels),
        out,
        text_columns=text or ["text"],
        label_column=label,
        read_options=read_options,
        overwrite=overwrite,
        escape_formulas=escape_formulas,
    )


@app.command()
def init(directory: Path) -> None:
    """Create a working directory with the Snakefile, configs, profiles, the demo corpus and the manual."""
    from tgbench.commands.init import create_working_directory

    create_working_directory(directory)
    print(f"Ready. In {directory}, try: snakemake --cores 2 --configfile config/demo.yaml")


@app.command("list")
def list_names(
    configfile: ConfigFiles = None, config: Overrides = None, extra_arguments: ExtraArguments = None
) -> None:
    """Show the models, datasets and studies."""
    from tgbench.commands.list import print_names

    print_names(load_config_from_options(configfile, config, extra_arguments))


@app.command()
def plan(
    targets: Annotated[
        list[str] | None, Argument(help="Studies, datasets, tables or figures, as for snakemake.", show_default="all")
    ] = None,
    cores: Annotated[
        int | None, Option(min=1, help="The cores to estimate for.", show_default="this machine's")
    ] = None,
    configfile: ConfigFiles = None,
    config: Overrides = None,
) -> None:
    """Show the runs that are done, running and failed, and the time left, by study and by model."""
    from tgbench.commands.plan import create_target_planner, print_plan, split_targets

    targets, option_values = split_targets(targets or [])
    print_plan(create_target_planner(load_config_from_options(configfile, config, option_values), targets, cores))


@app.command()
def report(configfile: ConfigFiles = None, config: Overrides = None, extra_arguments: ExtraArguments = None) -> None:
    """Write the tables, figures and report.html from the runs that have finished."""
    from tgbench.commands.report import write_report

    write_report(load_config_from_options(configfile, config, extra_arguments))


@app.command()
def prune(
    delete: Annotated[bool, Option("--delete", help="Delete the listed runs.")] = False,
    configfile: ConfigFiles = None,
    config: Overrides = None,
    extra_arguments: ExtraArguments = None,
) -> None:
    """List the stored runs that are damaged or of an older revision."""
    from tgbench.commands.prune import prune_runs

    prune_runs(create_planner(load_config_from_options(configfile, config, extra_arguments), read_only=True), delete)


@app.command()
def record(scores: Annotated[Path, Argument(help="A scores.csv under results/.")]) -> None:
    """Merge a config's scores into results/recorded, the project's published results, and update their tables."""
    from tgbench.commands.record import record_results

    record_results(scores)


def _parse_read_options(arguments: dict[str, Any]) -> "ReadOptions":
    from tgbench.corpus.read_options import ReadOptions

    values = {name: value for name, value in arguments.items() if name in ReadOptions.model_fields}
    return ReadOptions.parse(values, "option")


def main() -> None:
    """Run the command line, and exit with a one-line message on a reportable error."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tgbench").setLevel(logging.INFO)
    retain_freed_memory()
    reduce_full_collections()
    # A file name or a class name may not be encodable in the terminal's locale.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except Exception as error:
        if not is_reportable(error):
            raise
        try:
            sys.stdout.flush()
        except OSError:
            # Otherwise the interpreter would flush it again at exit, and print a second error.
            with suppress(OSError):
                sys.stdout.close()
        sys.exit(f"Error: {format_error(error)}")
