import gzip
import io
import random
import select
import socket
import textwrap
import zipfile

import docx
import pypdfium2
import pytest
from docx.oxml import parse_xml
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from relext_core.reading import formats
from relext_core.reading.corpus import triage
from relext_core.reading.parsing import pool
from relext_core.reading.parsing.document import MOST_BYTES, MOST_PAGES
from relext_core.reading.parsing.page_layout import Page, laid_out
from relext_core.reading.parsing.rows import Run
from relext_core.settings import ReadOptions

SAMPLES = ROOT / "tests/documents"
ARTICLE = [
    one
    for one in (SAMPLES / "article.md").read_text("utf-8").strip().split("\n\n")
    if one[0].isalpha() and "[" not in one
]


@pytest.fixture
def documents(write):
    def documents(content, name):
        source = triage(write(content, name), ReadOptions(), among_documents=True)
        return [row for batch in formats.read(source) for row in batch.to_pylist()]

    return documents


@pytest.fixture
def paragraphs(documents):
    return lambda *file: [
        one["problem"] or one["text"] for row in documents(*file) for one in row["passages"]
    ]


@pytest.mark.parametrize(
    "name",
    [
        "office.pdf",
        "office-columns.pdf",
        "chromium.pdf",
        "chromium-columns.pdf",
        "office.html",
        "article.html",
        "article.docx",
    ],
)
def test_saved_files_have_the_article_s_paragraphs_and_cells(paragraphs, name):
    found = paragraphs((SAMPLES / name).read_bytes(), name.upper())
    assert {*ARTICLE, "Norvik Marine", "Clara Benton", "Maria Keller", "Hamburg"} <= set(found)
    assert set(" ".join(found).split()) == set(
        " ".join(paragraphs((SAMPLES / "article.md").read_bytes(), "a.md")).split()
    )


@given(st.integers(30, 120), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "  "]))
def test_wrapped_text_reads_as_unwrapped(paragraphs, width, end, indent):
    lines = [
        line
        for one in ARTICLE
        for line in [*textwrap.wrap(one, width, subsequent_indent=indent), ""]
    ]
    assert paragraphs(end.join(lines), "a.txt") == ARTICLE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "He was born in Copen-\nhagen, and co-\nfounded a Dublin-\nbased firm with Jean-\nPaul.",
            ["He was born in Copenhagen, and co-founded a Dublin-based firm with Jean-Paul."],
        ),
        (
            "The composer Helen Marsh was born in the city of New\nYork. After some years her teacher, the painter Peter\nLindgren, died.",
            [
                "The composer Helen Marsh was born in the city of New York. After some years her teacher, the painter Peter Lindgren, died."
            ],
        ),
        (
            "People:\nAda King   Oslo\nBob        Rome",
            ["People:", "Ada King", "Oslo", "Bob", "Rome"],
        ),
    ],
)
def test_hyphens_names_and_cells_in_text(paragraphs, text, expected):
    assert paragraphs(text, "a.txt") == expected


@pytest.mark.parametrize("end", [".", ""])
@pytest.mark.parametrize("case", [str, str.lower])
def test_a_sentence_on_each_line_stays_as_it_is(paragraphs, end, case):
    lines = [
        case(f"Helen Marsh was born in the old town of Dublin in {year}{end}")
        for year in range(1900, 1910)
    ]
    assert paragraphs("\n".join(lines), "a.txt") == lines


def test_markdown(documents, paragraphs):
    text = (
        "---\ntitle: 'A life'\ndate: 2020-01-02\nurl: https://example.org/a\n---\n# Ada\n\n**Ada** was ~~not~~ born[^1] in [Lon-\ndon](https://x.org/a_(b)).\n\n"
        "- [x] At [[Harvard University|Harvard]]\n- `Oslo`\n\n```\ncode\n```\n\n<div>In <b>Rome</b></div>\n"
    )
    assert paragraphs(text, "a.md") == [
        "Ada",
        "Ada was born in London.",
        "At Harvard",
        "Oslo",
        "In Rome",
    ]
    (row,) = documents(text, "a.md")
    assert [row[name] for name in ("title", "date", "url", "line")] == [
        "A life",
        "2020-01-02",
        "https://example.org/a",
        6,
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_html(paragraphs, encoding):
    page = (
        f'<html><meta charset="{encoding}"><div class="layout has-sidebar"><div id="menu"><a href=/>Home</a></div>'
        "<p>Our dear Zoë was born   in<br>the town of <a href=o>Oslo</a>.<sup><a href=#1>[1]</a></sup> She never left the town again.</p>"
        "<ul><li><a href=p>Peter</a> died in <a href=r>Rome</a><li>Ada</ul><p><a href=1>Next</a> | <a href=2>Last</a>"
        "<p hidden>Secret</p><table><tr><td>Bob<td>Paris</table></div>"
    )
    assert paragraphs(page.encode(encoding), "a.htm") == [
        "Our dear Zoë was born in the town of Oslo. She never left the town again.", "Peter died in Rome", "Ada", "Bob", "Paris",
    ]  # fmt: skip


def test_word_is_read_with_its_changes_accepted(paragraphs):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Header"
    run = "<w:r>{}<w:t xml:space='preserve'>{}</w:t></w:r>".format
    body = f"{run('', 'Ada was born in ')}<w:del>{run('', 'Rome')}</w:del><w:ins>{run('', 'Oslo')}</w:ins>{run('<w:rPr><w:vanish/></w:rPr>', '!')}"
    document.element.body.insert(
        0, parse_xml(f'<w:p xmlns:w="{document.element.nsmap["w"]}">{body}</w:p>')
    )
    document.save(file := io.BytesIO())
    assert paragraphs(file.getvalue(), "a.docx") == ["Ada was born in Oslo"]


def record(url, kind, body, status="200 OK", more=""):
    payload = f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\n{more}\r\n".encode() + body
    head = (
        f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Record-ID: <urn:{url[-1]}>\r\nWARC-Date: 2024-05-06T07:08:09Z\r\n"
        f"WARC-Target-URI: {url}\r\nContent-Type: application/http; msgtype=response\r\nContent-Length: {len(payload)}\r\n\r\n"
    )
    return gzip.compress(head.encode() + payload + b"\r\n\r\n")


def test_warc(documents):
    page = "<title>Zoë</title><p>Zoë was born in Oslo.</p>"
    archive = b"".join([
        record("https://example.org/a", "text/html; charset=latin-1", gzip.compress(page.encode("latin-1")), more="Content-Encoding: gzip\r\n"),
        record("https://example.org/b", "image/png", random.Random(0).randbytes(500_000)),
        record("https://example.org/c", "text/html", page.encode(), "404 Not Found"),
        record("https://example.org/d", "application/pdf", b"%PDF-1.4"),
        record("https://example.org/e", "application/pdf", (SAMPLES / "office.pdf").read_bytes()),
    ])  # fmt: skip
    a, b, d, e = documents(archive, "crawl.warc.gz")
    assert [a[name] for name in ("title", "url", "date")] == [
        "Zoë",
        "https://example.org/a",
        "2024-05-06T07:08:09Z",
    ]
    assert (b["skipped"], e["title"], e["page_starts"]) == ("image/png", "Norvik Marine", [0])
    assert d["passages"][0]["text"] == "https://example.org/d"
    assert a["line"] < d["line"] < e["line"]
    for cut in (archive[:-2000], gzip.decompress(archive)[:-2000]):
        first, *_, last = documents(cut, "crawl.warc")
        assert (first, "damaged" in last["passages"][0]["problem"]) == (a, True)


def blank_pdf(pages, picture=False):
    pdf = pypdfium2.PdfDocument.new()
    for page in (pdf.new_page(100, 100) for _ in range(pages)):
        if picture:
            image = pypdfium2.PdfImage.new(pdf)
            image.set_bitmap(pypdfium2.PdfBitmap.new_native(4, 4, pypdfium2.raw.FPDFBitmap_BGR))
            image.set_matrix(pypdfium2.PdfMatrix().scale(100, 100))
            page.insert_obj(image)
            page.gen_content()
    return pdf


def saved(pdf):
    pdf.save(file := io.BytesIO())
    return file.getvalue()


def zip_bomb():
    with zipfile.ZipFile(
        file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("word/document.xml", bytes(MOST_BYTES + 1))
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("scan.pdf", lambda: saved(blank_pdf(1, picture=True)), "OCR"),
        ("long.pdf", lambda: saved(blank_pdf(MOST_PAGES + 1)), "limit of 5,000"),
        ("empty.pdf", lambda: b"", "damaged"),
        ("bomb.docx", zip_bomb, "unpacked"),
        ("bomb.html.gz", lambda: gzip.compress(b" " * (MOST_BYTES + 1), 1), "limit of 256 MB"),
        ("locked.docx", lambda: b"\xd0\xcf\x11\xe0" + bytes(999), "locked"),
        ("cut.docx", lambda: (SAMPLES / "article.docx").read_bytes()[:4000], "damaged"),
        ("app.html", lambda: b"<script>draw()</script>", "no text"),
        ("old.md", lambda: "Zoë".encode("latin-1"), "UTF-8"),
    ],
)
def test_an_unreadable_file_is_one_reject(paragraphs, monkeypatch, name, content, reason):
    monkeypatch.setattr(pool, "MOST_SECONDS", 20)
    monkeypatch.setattr(pool, "MOST_MEMORY", 800 << 20)
    (problem,) = paragraphs(content(), name)
    assert reason in problem


def test_scanned_pages_among_others_are_named(paragraphs):
    pdf = pypdfium2.PdfDocument(SAMPLES / "office.pdf")
    pdf.import_pages(blank_pdf(1, picture=True))
    problem, title, *_ = paragraphs(saved(pdf), "a.pdf")
    assert ("only the others were read: 2." in problem, title) == (True, "Norvik Marine")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import ctypes; ctypes.string_at(0)", "crashed"),
        ("while True: pass", "the time to read it"),
        ("import time; time.sleep(999)", "the time to read it"),
        ("bytearray(1 << 30)", "limit of 400 MB"),
    ],
)
def test_a_parser_that_fails_costs_one_file(write, tmp_path, monkeypatch, paragraphs, code, reason):
    write("def parse(data):\n    exec(data)", "faulty.py")
    pool.stop_parsers()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with monkeypatch.context() as limits:
        limits.setattr(pool, "MOST_SECONDS", 0.5 if "time" in reason else 20)
        limits.setattr(pool, "MOST_MEMORY", 400 << 20)
        assert reason in pool.parse("faulty", code.encode()).problem
    assert paragraphs("<p>Ada</p>", "a.html") == ["Ada"]


def test_no_parser_fetches_anything(paragraphs, write):
    secret = write("secret", "secret.txt")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        links = f'<link rel=stylesheet href="{url}"><img src="{url}"><iframe src="{url}"></iframe><p>Ada</p>'
        with (
            zipfile.ZipFile(SAMPLES / "article.docx") as old,
            zipfile.ZipFile(file := io.BytesIO(), "w") as new,
        ):
            for name in old.namelist():
                data = old.read(name)
                if name == "word/document.xml":
                    entities = f'<!DOCTYPE d [<!ENTITY a SYSTEM "{url}"><!ENTITY b SYSTEM "file://{secret}">]><w:document'
                    data = data.replace(b"<w:document", entities.encode()).replace(
                        b"Growth", b"&a;&b;"
                    )
                new.writestr(name, data)
        found = [
            *paragraphs(links, "a.html"),
            *paragraphs(f"![]({url})\n\n{links}", "a.md"),
            *paragraphs(file.getvalue(), "a.docx"),
        ]
        assert found[:3] == ["Ada", "Ada", "Norvik Marine"]
        assert "secret" not in " ".join(found)
        assert not select.select([server], [], [], 0)[0]


STORY = "Ada Lovelace was born in London, and grew up in Kent."
LINKS = "<ul>" + "<li><a href=x>A long menu entry</a>" * 30 + "</ul>"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (f'{LINKS}<div class="content sidebar-left"><div>{STORY}</div></div>', [STORY]),
        (
            f'<div class="post has-comments"><p>{STORY}</div><div id=comments><p>{STORY * 9}</div>',
            [STORY],
        ),
        (f"<form>{LINKS}<div aria-hidden=true>{STORY}</div></form>", [STORY]),
        (
            f"<header><h1>Ada</h1><p>A lede.</header><section id=share-ownership>Shares.</section><p>{STORY}",
            ["Ada", "A lede.", "Shares.", STORY],
        ),
        (
            f"<article>{STORY}</article><div class=related-posts><article>Bob died.</article></div>",
            [STORY],
        ),
        (
            "<p><a href=a>Acme<sup>®</sup><span class=sr-only>(new tab)</span></a> grew.<figure><img><figcaption>Ada</figcaption></figure>",
            ["Acme grew.", "Ada"],
        ),
        (
            "<table><tr><td>Founder<td><a href=a>Ada</a></table><span>By Jane Doe</span><time>March 3</time>",
            ["Founder", "Ada", "By Jane Doe", "March 3"],
        ),
    ],
)
def test_the_article_is_found_in_usual_markup(paragraphs, markup, expected):
    assert paragraphs(markup, "a.html") == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.txt",
            "Ada wrote:\n> The composer Helen Marsh, whom we admire, was born in New\n> York in 1950.",
            [
                "Ada wrote:",
                "The composer Helen Marsh, whom we admire, was born in New York in 1950.",
            ],
        ),
        (
            "a.txt",
            "It is a modern and state-\nof-the-art hall.",
            ["It is a modern and state-of-the-art hall."],
        ),
        (
            "a.txt",
            "Max Planck was born in Kiel in the year 1858\nLise Meitner studied at the University of Vienna\nJohn F. Kennedy was born in Brookline in 1917.",
            None,
        ),
        (
            "a.md",
            "---\n# notes\nlast-modified: 1\n---\nIn Bonn[[1]](x) and Rome<sup>2</sup>.\n\n**Founder:** Tom\n**Seat:** Dublin.\n\n!!! note\n    Ada died.",
            ["In Bonn[1] and Rome.", "Founder: Tom", "Seat: Dublin.", "Ada died."],
        ),
    ],
)
def test_prose_as_people_write_it(paragraphs, name, text, expected):
    assert paragraphs(text, name) == (expected or text.splitlines())


def test_only_what_is_printed_on_every_page_is_a_header():
    def page(number, *tops):
        runs = [
            Run(text, 50 + 150 * at, 80, 150 + 150 * at, 90, 20) for at, text in enumerate(tops)
        ]
        header, body = (
            Run(f"Annual report {number + 7}", 50, 45, 200, 55, 20),
            Run(STORY, 50, 300, 500, 310, 20),
        )
        return Page([header, *runs, body], (0, 0, 600, 800))

    tops = [
        ["Acme had 300 staff in 2019."],
        ["Acme had 500 staff in 2020."],
        ["Ada King", "Acme", "1999"],
        ["as on page 4"],
    ]
    found = laid_out([page(at, *some) for at, some in enumerate(tops)], "").paragraphs
    assert found == [text for some in tops for text in [*some, STORY]]


def test_a_record_that_is_cut_short_is_a_reject(paragraphs):
    (problem,) = paragraphs(
        gzip.decompress(record("https://example.org/a", "text/html", STORY.encode()))[:-20],
        "a.warc",
    )
    assert "cut short" in problem
