"""Save article.md again in the other formats, with LibreOffice and Chromium."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import docx
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm
from markdown_it import MarkdownIt

HERE = Path(__file__).resolve().parent
PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Norvik Marine | The Coast Post</title>
<link rel="canonical" href="https://example.org/norvik"><meta property="article:published_time" content="2026-03-04">
<style>@media print { body > :not(main) { display: none } } %s</style>
<body><header><a href="/">The Coast Post</a><nav><ul><li><a href="/a">Ada Menu was born in Rome.</a></ul></nav></header>
<main><article>%s</article></main><div class="cookie-banner"><p>Bob Cookie was born in Paris.</p></div>
<footer><p>The Coast Post was founded by Carl Footer.</p></footer><script>let text = "Dan Script was born in Oslo."</script>"""
COLUMNS = "@page { size: 15cm 14cm; margin: 2cm 1.2cm } article { columns: 2; text-align: justify; font-size: 10pt }"


def office(folder, source, kind, name):
    command = ["soffice", f"-env:UserInstallation=file://{folder}/profile", "--headless"]
    subprocess.run(
        [*command, "--convert-to", kind, "--outdir", f"{folder}/out", source], check=True
    )
    made = next(Path(folder, "out").glob(f"{Path(source).stem}.{kind.partition(':')[0]}"))
    (HERE / name).write_bytes(made.read_bytes())


def chromium(folder, source, name):
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update"
    root = ["--no-sandbox"] if os.geteuid() == 0 else []
    own = [f"--user-data-dir={folder}/chromium", f"--print-to-pdf={HERE / name}"]
    subprocess.run(["chromium", *flags.split(), *root, *own, source], check=True)


def in_columns(path):
    """Set the Word file in two hyphenated columns, with a header and page numbers."""
    document = docx.Document(HERE / "article.docx")
    section = document.sections[0]
    section.page_width, section.page_height = Cm(16), Cm(15)
    section.top_margin = section.bottom_margin = Cm(2.2)
    section.left_margin = section.right_margin = section.header_distance = (
        section.footer_distance
    ) = Cm(1)
    section._sectPr.append(OxmlElement("w:cols", {qn("w:num"): "2", qn("w:space"): "400"}))
    section.header.paragraphs[0].text = "Eve Header was born in Vienna."
    section.footer.paragraphs[0]._p.append(OxmlElement("w:fldSimple", {qn("w:instr"): "PAGE"}))
    document.settings.element.append(OxmlElement("w:autoHyphenation"))
    for text in document.element.iter(qn("w:t")):
        text.text = re.sub(
            r"(?<=[a-z]{2}[aeiou])(?=[^aeiou\W][aeiou][a-z]{2})", "\xad", text.text or ""
        )
    document.save(path)


with tempfile.TemporaryDirectory() as folder:
    body = MarkdownIt("commonmark").enable("table").render((HERE / "article.md").read_text())
    (HERE / "article.html").write_text(PAGE % ("", body))
    Path(folder, "bare.html").write_text(f'<html lang="en"><meta charset="utf-8">{body}')
    office(folder, f"{folder}/bare.html", "docx:MS Word 2007 XML", "article.docx")
    for kind, name in (("pdf", "office.pdf"), ("html", "office.html"), ("txt:Text", "office.txt")):
        office(folder, HERE / "article.docx", kind, name)
    in_columns(f"{folder}/columns.docx")
    office(folder, f"{folder}/columns.docx", "pdf", "office-columns.pdf")
    locked = 'pdf:writer_pdf_Export:{"EncryptFile":{"type":"boolean","value":"true"},"DocumentOpenPassword":{"type":"string","value":"x"}}'
    Path(folder, "short.txt").write_text("Ada Lovelace was born in London.")
    office(folder, f"{folder}/short.txt", locked, "locked.pdf")
    for style, name in (("", "chromium.pdf"), (COLUMNS, "chromium-columns.pdf")):
        Path(folder, "page.html").write_text(PAGE % (style, body))
        chromium(folder, f"file://{folder}/page.html", name)
