"""A claim is a fact with one of its sentences, as it is put to a person and written down."""

import re
from typing import NamedTuple

from kb.server.lookup.index import SIDES, Triple
from kb.server.lookup.rows import Row
from kb.server.lookup.support import Support
from kb.server.snapshots import Snapshot
from relext_core.reading.judgements import RIGHT, Judgement
from relext_core.reading.tags import TAG
from relext_core.text.modality import MODALITIES

_BREAKS = re.compile("[\x00-\x1f\x85\u2028\u2029]")


def on_one_line(text: str) -> str:
    """Return a text with a space for each line break or control code, so that a row is a line."""
    return _BREAKS.sub(" ", text)


class Claim(NamedTuple):
    """This is a fact, kept or not, and the row of evidence by which it is judged."""

    subject: str
    relation: str
    object: str
    subject_id: str
    object_id: str
    evidence: Row

    @classmethod
    def of(cls, evidence: Row, snapshot: Snapshot) -> Claim:
        """Return what a row of evidence claims, in the words of the kept fact if there is one."""
        (fact,) = snapshot.index.facts([Triple.of(evidence)])
        if not fact:
            label = snapshot.manifest.merged.get(evidence["relation"], evidence["relation"])
            names = {side: evidence[f"{side}_name"] or evidence[side] for side in SIDES}
            fact = evidence | names | {"relation": label}
        own = {name: fact[name] for name in cls._fields[:-1]}
        return cls(**own, evidence=evidence)

    @property
    def triple(self) -> Triple:
        """Return the triple of the fact."""
        return Triple(self.subject_id, self.relation, self.object_id)

    @property
    def _sides(self) -> tuple[str, ...]:
        """A symmetric fact's evidence may have its two entities the other way round."""
        return SIDES if self.evidence["subject_id"] == self.subject_id else SIDES[::-1]

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Return where the fact's subject and object stand in the sentence."""
        return [(self.evidence[f"{s}_start"], self.evidence[f"{s}_end"]) for s in self._sides]

    def tagged_sentence(self) -> str:
        """Return the sentence with e1 and e2 tagged, or nothing if it could not be read back."""
        text, spans = on_one_line(self.evidence["sentence"]), self.spans
        types = [self.evidence[f"{side}_type"] or "" for side in self._sides]
        if (
            self.evidence["later_sentence_start"] is not None
            or TAG.search(text)
            or min(spans)[1] > max(spans)[0]
            or not all(text[start:end].strip() for start, end in spans)
            or any('"' in one or _BREAKS.search(one) for one in types)
        ):
            return ""
        for (start, end), kind, tag in sorted(zip(spans, types, ("e1", "e2"), strict=True))[::-1]:
            opening = f'<{tag} type="{kind}">' if kind else f"<{tag}>"
            text = f"{text[:start]}{opening}{text[start:end]}</{tag}>{text[end:]}"
        return text

    def judged(self, verdict: str, sample: str = "") -> Judgement:
        """Return the row that records a verdict on this."""
        # A fact can be right although this sentence denies it, which training must not learn.
        would_mislead = verdict == RIGHT and self.evidence["reason"] in MODALITIES
        return Judgement(
            on_one_line(self.subject),
            self.relation,
            on_one_line(self.object),
            verdict,
            self.subject_id,
            self.object_id,
            sentence="" if would_mislead else self.tagged_sentence(),
            sample=sample,
        )


def claim_of(triple: Triple, snapshot: Snapshot, sentence: int = 0) -> Claim | None:
    """Return a fact with the sentence of this hash or else its surest, or None if it has none."""
    (kept,) = snapshot.index.facts([triple])
    of_pair = snapshot.evidence.of_pair(triple.subject_id, triple.object_id)
    if not (support := Support(of_pair, triple, kept, snapshot.manifest)):
        return None
    chosen = support.sentence(sentence) or support.sentences(0, 1)[0]
    return Claim.of(snapshot.evidence.whole_rows(chosen.rows[:1])[0], snapshot)
