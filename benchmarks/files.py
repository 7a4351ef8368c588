"""Time builds of the same tagged sentences as one file and as many. Linux only.

python benchmarks/files.py MODEL CORPUS_FOLDER [--sentences 50000] [--files 5000]
"""

import argparse
import shutil
import statistics
import tempfile
from itertools import batched, chain, islice
from pathlib import Path

from speed import BIN, lines_of, run


def build_seconds(model, sentences, files, repeats):
    """Return the median time of a build in which every pair is a fact."""
    with tempfile.TemporaryDirectory() as name:
        corpus, out, times = Path(name, "corpus"), Path(name, "kb"), []
        corpus.mkdir()
        for at, some in enumerate(batched(sentences, len(sentences) // files, strict=False)):
            (corpus / f"{at}.txt").write_text("\n".join(some), encoding="utf-8")
        options = ["--model", model, "--corpus", corpus, "--out", out, "--min-confidence", "0"]
        for _ in range(repeats):
            times.append(run([BIN / "relext", "build", *options, "--assume-related"])[0])
            shutil.rmtree(out)
    return statistics.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--sentences", type=int, default=50_000)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    lines = chain.from_iterable(map(lines_of, sorted(args.corpus.iterdir())))
    sentences = list(islice(lines, args.sentences))
    one, many = (build_seconds(args.model, sentences, n, args.repeats) for n in (1, args.files))
    each = 1000 * (many - one) / args.files
    print(f"{one:.1f} s as one file, {many:.1f} s as {args.files:,}: {each:.2f} ms a file")


if __name__ == "__main__":
    main()
