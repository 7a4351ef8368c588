"""Build gensim from its source release and install it into the Python that runs this.

    python scripts/build_gensim.py

gensim 4.4.0 has no wheel for Python 3.14, and the C files in its source release were generated for
older ones. This needs a C and a C++ compiler, and uses a wheel in their place once there is one.
"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

RELEASE = "4.4.0"
PIP = sys.executable, "-m", "pip"


def drop_lines(path: Path, word: str) -> None:
    """Rewrite a file without the lines that hold a word."""
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    path.write_text("".join(line for line in lines if word not in line), encoding="utf-8")


def prepare(source: Path) -> None:
    """Make Cython write the C files anew."""
    for generated in [*source.rglob("*.c"), *source.rglob("*.cpp")]:
        generated.unlink()
    # The release lacks this module's Cython source. Only the Levenshtein index uses it.
    drop_lines(source / "setup.py", "similarities.fastss")
    drop_lines(source / "gensim/similarities/__init__.py", ".levenshtein")


def main() -> None:
    """Install a wheel if there is one, or else build the source release."""
    wheel = [*PIP, "install", "--only-binary", "gensim", f"gensim>={RELEASE}"]
    if subprocess.run(wheel, capture_output=True).returncode == 0:
        return
    print(f"Compiling gensim {RELEASE}, which takes a minute or two.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "--quiet", "--no-deps", "--no-binary", "gensim", "--dest", folder]
        subprocess.run([*PIP, *download, f"gensim=={RELEASE}"], check=True)
        with tarfile.open(Path(folder, f"gensim-{RELEASE}.tar.gz")) as archive:
            archive.extractall(folder)
        prepare(source := Path(folder, f"gensim-{RELEASE}"))
        subprocess.run([*PIP, "install", "--quiet", source], check=True)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError:
        sys.exit("gensim could not be built. It needs pip, the network, and C and C++ compilers.")
