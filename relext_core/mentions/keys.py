"""A name's key is what stays the same however a text spells it."""

import pyarrow as pa
import pyarrow.compute as pc

from relext_core.text.spelling import normal_names

TITLES = r"(?:Mr|Mrs|Ms|Miss|Dr|Prof|Professor|Sir|Dame)"
_LEGAL_FORMS = (
    "(?i:inc|incorporated|ltd|limited|llc|llp|plc|corp|corporation|co|gmbh|pty|pvt)"
    "|AG|SA|NV|AB|ASA|Oyj?|SpA"
)
_STEPS = (
    (r"(\p{Latin})\p{Mn}+", r"\1"),
    (r"\b(\p{Lu})\.\s+(\p{Lu}\.)", r"\1.\2"),
    (r"(\pL)\.", r"\1"),
    (r'[-‐‑–—,"“”]+', " "),
    (r" & ", " and "),
    (r"\s+(['’]s\b)", r"\1"),
    (rf"^\s*(?:[Tt]he|THE)\s+(\S)|^{TITLES}\s+(\S+\s+\S)", r"\1\2"),
    (r"\bSaint\s", "St "),
    (r"^(?i:first world war|world war (?:1|one)|ww ?[i1])$", "World War I"),
    (r"^(?i:second world war|world war (?:2|two)|ww ?(?:ii|2))$", "World War II"),
    (rf"(\S)(?:\s+and)?(?:\s+(?:{_LEGAL_FORMS}))+\s*$", r"\1"),
)
_UNUSUAL = rf"[^ A-Za-z0-9]|^(?:[Tt]he|THE|{TITLES}) |\bSaint |World War|^WW| (?:{_LEGAL_FORMS})$"


def name_keys(names: pa.Array) -> pa.Array:
    """Return normal names without accents, punctuation, "the", a title or a legal form."""
    is_unusual = pc.match_substring_regex(names, _UNUSUAL)
    if not is_unusual.true_count:  # compiling the patterns takes milliseconds
        return normal_names(names)
    distinct = names.filter(is_unusual).dictionary_encode()
    keys = pc.utf8_normalize(written := distinct.dictionary, "NFD")
    for pattern, replacement in _STEPS:
        keys = pc.replace_substring_regex(keys, pattern, replacement)
    keys = pc.utf8_trim_whitespace(keys)
    keys = pc.if_else(pc.equal(keys, ""), written, keys).take(distinct.indices)
    return normal_names(pc.replace_with_mask(names, is_unusual, keys))
