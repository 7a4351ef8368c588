"""Time and memory of builds as a corpus grows, and when it is skewed. Linux only.

python benchmarks/scale.py MODEL CORPUS_FOLDER [--only tenth,all]

The folder holds ten or more files of equal size, of sentences with two tags.
"""

import argparse
import re
import shutil
import tempfile
from pathlib import Path

from isal import igzip
from speed import lines_of, time_build

TINY_FILES = 20_000
MENTIONS = re.compile("(?<=<e[12]>)[^<]*")


def linked(files, folder):
    for file in files:
        (folder / file.name).symlink_to(file.resolve())


def one_gzip(files, folder):
    with igzip.open(folder / "all.gz", "wb") as packed:
        for file in files:
            packed.write(file.read_bytes())


def tiny_files(files, folder):
    lines = [line for file in files[: len(files) // 10] for line in lines_of(file)]
    for number in range(TINY_FILES):
        (folder / f"{number}.txt").write_text("\n".join(lines[number::TINY_FILES]), "utf-8")


def skewed(change):
    def write(files, folder):
        for file in files:
            lines = lines_of(file)
            lines[::2] = (change(line, f"{file.stem} {at}") for at, line in enumerate(lines[::2]))
            (folder / file.name).write_text("\n".join(lines), "utf-8")

    return write


def one_fact(line, serial):
    """Distinct sentences, since copies would count once."""
    rest = re.sub("</?e[12]>", "", line)[:90]
    return f"<e1>Smoking</e1> is a cause of the <e2>cancer</e2>, and so {rest} {serial}"


CORPORA = {
    "tenth": lambda files, folder: linked(files[: len(files) // 10], folder),
    "all": linked,
    "one-gzip": one_gzip,
    "tiny-files": tiny_files,
    "one-entity": skewed(lambda line, _: MENTIONS.sub("United States", line, 1)),
    "one-fact": skewed(one_fact),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--only", default=",".join(CORPORA), help="default: %(default)s")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.only.split(","):
            (folder := Path(scratch, name)).mkdir()
            CORPORA[name](sorted(args.corpus.iterdir()), folder)
            time_build(name, args.model, folder, Path(scratch))
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
