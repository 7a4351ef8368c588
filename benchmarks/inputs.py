"""Time predicting and building on inputs unlike the usual ones. Linux only.

python benchmarks/inputs.py MODEL CORPUS_FOLDER [--only long,chinese]
"""

import argparse
import re
import tempfile
import zlib
from pathlib import Path

from speed import TAG, lines_of, time_build, time_command, time_predict

WORD = re.compile(r"(</?e[12]>)|(\w+)| ")


def long_sentences(lines):
    """Five times the length, half of the added text between the mentions."""
    plain = [TAG.sub("", line) for line in lines[:9973]]
    for at, line in enumerate(lines):
        a, b, c, d = (plain[(at * step) % len(plain)] for step in (1, 7, 11, 13))
        yield f"{a} {line.replace('</e1>', f'</e1> {b} {c}')} {d}"


def chinese(lines):
    """Each word becomes one or two of 3,000 characters, and the spaces go."""

    def written(found):
        number = zlib.crc32((found[2] or "").encode())
        count = (len(found[2] or "") + 3) // 4
        return found[1] or "".join(
            chr(0x4E00 + (number >> 9 * at) % 3000) for at in range(min(count, 2))
        )

    return (WORD.sub(written, line) for line in lines)


def typed(lines):
    return (
        line.replace("<e1>", '<e1 type="PER">').replace("<e2>", '<e2 type="GPE">') for line in lines
    )


def faulty(lines):
    """One row in ten is rejected."""
    return (line if at % 10 else line.replace("</e2>", "") for at, line in enumerate(lines))


INPUTS = {
    "plain": iter,
    "long": long_sentences,
    "chinese": chinese,
    "typed": typed,
    "faulty": faulty,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--only", default=",".join(INPUTS), help="default: %(default)s")
    args = parser.parse_args()
    for name in args.only.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, "corpus")).mkdir()
            for file in args.corpus.iterdir():
                (folder / file.name).write_text("\n".join(INPUTS[name](lines_of(file))), "utf-8")
            print(name)
            time_predict(args.model, sorted(folder.iterdir()))
            time_command(args.model, folder, Path(scratch))
            time_build("tagged text", args.model, folder, Path(scratch))


if __name__ == "__main__":
    main()
