"""Read and check the labelled sample that --calibrate-on names."""

from dataclasses import replace

import pyarrow as pa

from relext_core import storage
from relext_core.errors import ColumnsError, RelextError
from relext_core.mentions.dataset import merge_repeats, read_dataset, true_answers
from relext_core.models.card import Classes
from relext_core.progress import Reporter, listed
from relext_core.settings import ModelOptions, ReadOptions

_LEAST_PAIRS, _LEAST_RELATED, _MOST_SCORES = 50, 5, 100_000_000


def read_sample(
    pattern: str,
    reading: ReadOptions,
    classes: Classes,
    reporter: Reporter,
) -> pa.RecordBatch:
    """Return a sample's distinct pairs, or raise RelextError if they cannot calibrate a model."""
    data, name = read_dataset(pattern, reading, classes.relations.names), storage.shown(pattern)
    for remark in data.remarks():
        reporter.remark(remark)
    pairs = merge_repeats(data.pairs)
    labels = [{label for label, _ in answer} for answer in true_answers(pairs, classes.relations)]
    related = sum(not found.isdisjoint(classes.relations) for found in labels)
    if len(pairs) < _LEAST_PAIRS or related < _LEAST_RELATED:
        raise RelextError(
            f"--calibrate-on needs at least {_LEAST_PAIRS} pairs, {_LEAST_RELATED} of them with "
            f"one of the model's relations ({listed(classes.relations)}). {name} has "
            f"{len(pairs)} and {related}."
        )
    if len(pairs) > (most := _MOST_SCORES // len(classes)):
        raise RelextError(f"--calibrate-on takes at most {most:,} pairs. Pass a sample of {name}.")
    if related < len(pairs) and not classes.has_none:
        raise RelextError(
            f"{name} has pairs with none of the model's relations, but the model never learned "
            '"none". Add such pairs to the training data and train again.'
        )
    if unseen := sorted(set().union(*labels) - set(classes.relations)):
        reporter.remark(f"The model cannot predict these labels of {name}: {listed(unseen)}.")
    return pairs


def sample_for(
    options: ModelOptions,
    reading: ReadOptions,
    classes: Classes,
    reporter: Reporter,
) -> pa.RecordBatch:
    """Read the sample of --calibrate-on, with --sample-columns if that is given."""
    reading = replace(reading, columns=options.sample_columns or reading.columns)
    try:
        return read_sample(options.calibrate_on, reading, classes, reporter)
    except ColumnsError as error:
        raise RelextError(str(error).replace("--columns", "--sample-columns")) from None
