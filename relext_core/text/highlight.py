"""A sentence is cut at its mentions here, for pages to show."""

from itertools import pairwise

_AROUND = 300  # characters shown beside a mention, of a very long text


def highlighted(
    text: str, subject: tuple[int, int], object: tuple[int, int]
) -> list[tuple[str, str]]:
    """Return stretches of the text, each with its roles: "subject", "object", both or ""."""
    stretches = []
    for start, end in pairwise(sorted({0, *subject, *object, len(text)})):
        spans = {"subject": subject, "object": object}
        roles = " ".join(role for role, (low, high) in spans.items() if low <= start < high)
        part = text[start:end]
        if len(part) > 3 * _AROUND:
            part = f"{part[:_AROUND]} […] {part[-_AROUND:]}"
        stretches.append((part, roles))
    return stretches
