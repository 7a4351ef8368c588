"""Time the parsers in pages a second on one core, and a build of many small pages. Linux only.

python benchmarks/documents.py WIKIPEDIA_FOLDER [--files 20000] [--least 400,1]

A page is 3,000 characters of a Wikipedia article. LibreOffice makes the DOCX and the PDF.
"""

import argparse
import gzip
import html
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from relext_core.reading import formats
from relext_core.reading.corpus import corpus_sources
from relext_core.reading.documents import sound_texts
from relext_core.settings import ReadOptions

PAGE_CHARACTERS = 3000
MENU = "".join(f'<li><a href="/{at}">Section {at}</a>' for at in range(40))
PAGE = (
    '<!doctype html><meta charset="utf-8"><title>{0} | News</title><nav><ul>{2}</ul></nav>'
    "<main><h1>{0}</h1>{1}</main><footer><p>All rights reserved.</p></footer>"
)


def articles(folder):
    """Yield each article's title and paragraphs."""
    for source in corpus_sources(str(folder), ReadOptions(), by_model=True):
        for row in (row for batch in formats.read(source) for row in batch.to_pylist()):
            if paragraphs := [one["text"] for one in row["passages"][1:]]:
                yield row["title"], paragraphs


def page(title, paragraphs):
    body = "".join(f"<p>{html.escape(one)}</p>" for one in paragraphs)
    return PAGE.format(html.escape(title), body, MENU)


def record(markup):
    body = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n" + markup.encode()
    head = (
        "WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: https://example.org/\r\n"
        f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return gzip.compress(head.encode() + body + b"\r\n\r\n")


def save_long_articles(some, scratch):
    folders = {name: scratch / name for name in ("text", "markdown", "html", "warc", "docx", "pdf")}
    for folder in folders.values():
        folder.mkdir()
    for at, (title, paragraphs) in enumerate(some):
        for name, suffix in (("text", "txt"), ("markdown", "md")):
            (folders[name] / f"{at}.{suffix}").write_text(
                "\n\n".join([title, *paragraphs]), "utf-8"
            )
        (folders["html"] / f"{at}.html").write_text(page(title, paragraphs), "utf-8")
    (folders["warc"] / "all.warc.gz").write_bytes(b"".join(record(page(*one)) for one in some))
    for kind in ("docx", "pdf"):
        command = ["soffice", f"-env:UserInstallation=file://{scratch}/profile", "--headless"]
        command += ["--convert-to", kind, "--outdir", folders[kind], *folders["text"].iterdir()]
        subprocess.run(command, check=True, capture_output=True)
    return folders


def time_parser(name, folder):
    for _ in range(2):  # the first time starts the processes
        start = time.perf_counter()
        sources = corpus_sources(str(folder), ReadOptions(), by_model=True)
        texts = [sound_texts(batch) for source in sources for batch in formats.read(source)]
        seconds = time.perf_counter() - start
    pages = sum(len(text) for some in texts for text in some.to_pylist()) / PAGE_CHARACTERS
    print(f"{name}: {pages / seconds:,.0f} pages a second, of {pages:,.0f}")


def time_small_pages(folder, count, least, scratch):
    """Each page has whole paragraphs of an article, with at least this many characters."""
    pages = []
    for title, paragraphs in articles(folder):
        held = []
        for paragraph in paragraphs:
            held.append(paragraph)
            if sum(map(len, held)) >= least:
                pages.append(page(title, held))
                held = []
    (corpus := scratch / "small").mkdir()
    for at, markup in enumerate(islice(cycle(pages), count)):
        (corpus / f"{at}.html").write_text(markup, "utf-8")
    start, command = time.perf_counter(), Path(sys.executable).with_name("relext")
    subprocess.run([command, "build", "--corpus", corpus, "--out", scratch / "kb"], check=True)
    print(f"{count / (time.perf_counter() - start):,.0f} small pages a second")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wikipedia", type=Path)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--least", default="400,1", help="characters of a small page")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        long = (one for one in articles(args.wikipedia) if sum(map(len, one[1])) > 10_000)
        for name, folder in save_long_articles(list(islice(long, 25)), Path(scratch)).items():
            time_parser(name, folder)
    for least in map(int, args.least.split(",")):
        with tempfile.TemporaryDirectory() as scratch:
            time_small_pages(args.wikipedia, args.files, least, Path(scratch))


if __name__ == "__main__":
    main()
