"""A kind of model declares settings with these, and --variant changes them."""

from contextlib import suppress
from dataclasses import field, fields
from pkgutil import resolve_name
from typing import Any

from relext_core.errors import RelextError
from relext_core.models.kinds import KINDS


def choice(*choices: str) -> Any:
    """Declare a setting that takes one of these words, by default the first."""
    return field(default=choices[0], metadata={"choices": choices})


def number(default: float, least: float, most: float) -> Any:
    """Declare a numeric setting with its default and its inclusive range."""
    return field(default=default, metadata={"range": (least, most)})


def _value(setting: Any, text: str) -> Any:
    if choices := setting.metadata.get("choices"):
        if text.lower() in choices:
            return text.lower()
        wanted = f"one of {', '.join(choices)}"
    elif setting.type is str:
        return text
    else:
        least, most = setting.metadata["range"]
        wanted = f"a {'whole number' if setting.type is int else 'number'} from {least} to {most}"
        with suppress(ValueError):
            if least <= (value := setting.type(text)) <= most:
                return value
    raise RelextError(f'In --variant, {setting.name} must be {wanted}, not "{text}".')


def method_of(preset: str, variant: str) -> Any:
    """Return the settings of the kind of model that a preset names, with a variant's changes."""
    kind = resolve_name(KINDS[preset].variant)
    known, changes = {setting.name: setting for setting in fields(kind)}, {}
    for change in filter(str.strip, variant.split(",")):
        name, _, text = (part.strip() for part in change.partition("="))
        if (name := name.lower().replace("-", "_")) not in known:
            raise RelextError(
                f'--preset {preset} has no setting "{name}". Write --variant NAME=VALUE, with '
                f"commas between several, and choose from: {', '.join(known)}."
            )
        changes[name] = _value(known[name], text)
    return kind(**changes)
