"""What one would write without relext: a row an element in Beam, plain PyTorch, rdflib for output.

    python benchmarks/baseline.py MODEL TAGGED_FILE OUT.nt

It uses the model's own weights, and its tokeniser to feed them.
"""

import sys
from urllib.parse import quote

import apache_beam as beam
import numpy as np
import pyarrow as pa
import rdflib
from apache_beam.options.pipeline_options import PipelineOptions

from relext_core.mentions.pairing import form_pairs
from relext_core.models.card import locate
from relext_core.models.mixcnn.folded import FoldedScorer
from relext_core.models.mixcnn.network import MixCNN
from relext_core.models.stored import load
from relext_core.reading.source import Lines
from relext_core.reading.text_files import tagged_sentences
from relext_core.text.windows import windows_of

BASE = rdflib.Namespace("http://example.org/")


class Classify(beam.DoFn):
    def __init__(self, folder):
        self.folder = folder

    def setup(self):
        self.model = load(locate(self.folder))
        self.vocabulary = FoldedScorer(self.model).vocabulary
        self.network = MixCNN.from_stored(self.model).requires_grad_(False)

    def process(self, lines):
        card = self.model.card
        sentences = tagged_sentences(Lines(np.arange(len(lines)), pa.array(lines), {}))
        for batch in form_pairs(sentences, ""):
            scores = self.network(windows_of(batch.pairs, self.vocabulary, card.shape, card.types))
            confidences, classes = scores[:, 1:].softmax(dim=1).max(dim=1)
            for pair, confidence, chosen in zip(
                batch.pairs.to_pylist(), confidences.tolist(), classes.tolist(), strict=True
            ):
                text = pair["text"].encode()
                names = [text[pair[f"{m}_start"] : pair[f"{m}_end"]].decode() for m in ("e1", "e2")]
                subject, target = names[::-1] if chosen % 2 else names
                yield (
                    (subject, card.classes.relations[chosen // 2], target),
                    (confidence, pair["text"]),
                )


def as_triples(fact, evidence):
    graph, statement = rdflib.Graph(), rdflib.BNode()
    terms = tuple(BASE[quote(name)] for name in fact)
    confidence, sentence = max(evidence)
    graph.add(terms)
    for role, term in zip(("subject", "predicate", "object"), terms, strict=True):
        graph.add((statement, rdflib.RDF[role], term))
    graph.add((statement, BASE.confidence, rdflib.Literal(confidence)))
    graph.add((statement, BASE.sentence, rdflib.Literal(sentence)))
    return graph.serialize(format="nt").strip()


if __name__ == "__main__":
    model, corpus, out = sys.argv[1:]
    with beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner"])) as pipeline:
        _ = (
            pipeline
            | beam.io.ReadFromText(corpus)
            | beam.BatchElements(128, 128)
            | beam.ParDo(Classify(model))
            | beam.GroupByKey()
            | beam.MapTuple(as_triples)
            | beam.io.WriteToText(out, shard_name_template="")
        )
