import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read

from relext_core import RelextError
from relext_core.mentions.span_repair import Span, repaired
from relext_core.text import strings
from relext_core.text.splitter import sentence_spans

NAMES = "Name;ID;Type;Aliases\nAda Lovelace;Q7259;person;Lovelace|Ada\nNew York;;LOC;NYC\nYork;;LOC;\naspirin;;;\n"


def split(text):
    texts = pa.array([text])
    return strings.slices(texts, *sentence_spans(texts)).to_pylist()


@pytest.mark.parametrize(
    "sentences",
    [
        [
            "Dr. J. R. Smith left the U.S. Army in 1993.",
            "He paid 3.50 at Acme Inc. for it!",
            "Why?",
        ],
        ['She said "Go."', "Łukasz went (at 5 p.m. or so).", "2001 was next."],
    ],
)
def test_splits_sentences(sentences):
    assert split(" ".join(sentences)) == sentences


def test_splits_chinese():
    assert split("北京是首都。上海很大！") == ["北京是首都。", "上海很大！"]


@given(st.text(st.sampled_from('aA1.!?") \n。é'), max_size=30))
def test_splitting_loses_only_spaces(text):
    assert "".join("".join(split(text)).split()) == "".join(text.split())


def test_names_match_whole_words_longest_first(write):
    text = write(
        "Ada Lovelace saw New York. Adam is a New Yorker.\n\nAspirin reached NYC, and Lovelace."
    )
    found = read(text, entities=write(NAMES, "names.csv"))
    assert found.format == "text"
    assert found.names == [
        ("Ada Lovelace", "New York"),
        ("Aspirin", "NYC"),
        ("Aspirin", "Lovelace"),
        ("NYC", "Lovelace"),
    ]
    assert found.column("line", "e2_id", "e2_type")[:3] == [
        (1, "LOC:new york", "LOC"),
        (3, "LOC:new york", "LOC"),
        (3, "Q7259", "PER"),
    ]
    assert (found.tally.rows_read, found.tally.sentences) == (2, 3)


def test_a_plain_list_in_any_script_and_a_shared_name(write):
    assert read(write("北京是中国的首都。"), entities=write("北京\n中国\n", "names")).names == [
        ("北京", "中国")
    ]
    names = write(
        "name\tid\ttype\nParis\tQ90\tLOC\nParis\tQ830149\tLOC\nTexas\tQ1439\tLOC\n", "names"
    )
    assert read(write("Paris is in Texas."), entities=names).column(
        "e1_id", "e1_type", "e2_id"
    ) == [("LOC:paris", "LOC", "Q1439")]


def test_caps_keep_the_nearest_and_count_the_rest(write):
    text, names = write("A B x x C x x x x x x D"), write("A\nB\nC\nD\n", "names")
    found = read(text, entities=names, max_distance=3, max_pairs=2)
    assert found.names == [("A", "B"), ("B", "C")]
    assert (found.tally.pairs_too_far, found.tally.pairs_too_many) == (3, 1)


def test_wikiextractor_and_tables_keep_their_documents(write):
    names = write(NAMES, "names.csv")
    wiki = write('<doc id="12" title="Ada">\nAda\n\nAda &amp; York.\n</doc>\n')
    assert read(wiki, entities=names).column("line", "document", "text") == [
        (4, "12", "Ada & York.")
    ]
    table = write('id,text\n5,"No one. Ada saw York."', "a.csv")
    assert read(table, entities=names).column("line", "document", "text") == [
        (2, "5", "Ada saw York.")
    ]


def test_untagged_text_needs_entities(write):
    with pytest.raises(RelextError, match="Pass --entities"):
        read(write("Oslo is in Norway."))
    with pytest.raises(RelextError, match="neither a file nor an installed spaCy model"):
        read(write("Oslo is in Norway."), entities="no_such_model")


def test_a_spacy_pipeline_finds_entities(write, tmp_path):
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns(
        [
            {"label": "PERSON", "pattern": "Zoë", "id": "Q1"},
            {"label": "GPE", "pattern": "the Hague"},
        ]
    )
    nlp.to_disk(tmp_path / "pipeline")
    found = read(write("😀 Zoë lives in the Hague."), entities=str(tmp_path / "pipeline"))
    assert (found.names, found.column("e1_type", "e1_id", "e2_type")) == (
        [("Zoë", "Hague")],
        [("PER", "Q1", "GPE")],
    )


def test_a_linker_s_id_is_kept_whole_unless_it_is_nil(tmp_path):
    spacy = pytest.importorskip("spacy")
    from relext_core.mentions.spacy_tagger import SpacyTagger

    nlp = spacy.blank("en")
    nlp.to_disk(tmp_path)
    doc = nlp("Nile and Oslo")
    doc.ents = [doc.char_span(0, 4, "LOC", "NILE"), doc.char_span(9, 13, "LOC", "NIL")]
    spans = SpacyTagger(str(tmp_path), noun_chunks=False)._spans(doc)
    assert [span.id for span in spans] == ["NILE", None]


def test_noun_chunks(write):
    pytest.importorskip("en_core_web_sm")
    found = read(
        write("The heavy rain caused a flood in Norway."),
        entities="en_core_web_sm",
        noun_chunks=True,
    )
    assert found.names == [("heavy rain", "flood"), ("heavy rain", "Norway"), ("flood", "Norway")]


def test_names_never_match_inside_a_word_of_any_spaced_script(write):
    found = read(write("Nguyễn आराम عليكم, A राम"), entities=write("Nguy\nराम\nعلي\nA\n", "names"))
    assert found.names == [("A", "राम")]
    assert read(write("A, Zoe\u0308"), entities=write("A\nZoë", "accented")).names == [
        ("A", "Zoe\u0308")
    ]


def test_layouts_of_a_names_file(write):
    text = write("\tAda saw Bob.\n\tsubject, body, and signature\n\tSo.\n\tYes.")
    found = read(text, entities=write("label,pattern,id\nPER,Ada,NIL\nPER,Bob,NIL", "names"))
    assert found.column("e1_id", "e2_id") == [("PER:ada", "PER:bob")]
    with pytest.raises(RelextError, match="needs a header"):
        read(text, entities=write("Ada\tPER\nBob\tPER", "bare"))


@pytest.mark.parametrize(
    ("text", "tagged", "expected"),
    [
        ("Ada King Noel OBE sang", {"Ada": "PERSON", "Noel": "PERSON"}, ["Ada King Noel"]),
        ("Saw Ada Tuesday", {"Ada": "PERSON", "Tuesday": "DATE"}, ["Ada", "Tuesday"]),
        (
            "Winthrop Astor Chanler",
            {"Winthrop": "ORG", "Astor Chanler": "PERSON"},
            ["Winthrop Astor Chanler"],
        ),
        ("Adelaide Avery (1846)", {"Avery": "PERSON"}, ["Adelaide Avery"]),
        ("In Paris Ada left", {"Paris": "GPE", "Ada": "PERSON"}, ["Paris", "Ada"]),
        ("(May 2, 1888 – 1951)", {"May 2, 1888 – 1951": "DATE"}, ["May 2, 1888", "1951"]),
        ("(1951 – ?)", {"1951 –": "DATE"}, ["1951"]),
        ("(1901–87)", {"1901–87": "DATE"}, ["1901", "87"]),
        ("born 11 May 1998", {"11": "CARDINAL", "May 1998": "DATE"}, ["11 May 1998"]),
        ("of the Hague's port", {"the Hague's": "GPE"}, ["Hague"]),
    ],
)
def test_a_taggers_edges_are_mended(text, tagged, expected):
    spans = [
        Span(text.index(name), text.index(name) + len(name), kind) for name, kind in tagged.items()
    ]
    assert [text[span.start : span.end] for span in repaired(text, spans)] == expected
