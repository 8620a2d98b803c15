"""Typed, frozen records of a caller's keywords: a model's options, a design's settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from numbers import Integral
from types import NoneType, UnionType
from typing import Any, Literal, Self, Union, get_args, get_origin, get_type_hints

import msgspec

from dynpred_core.errors import DataError


@dataclass(frozen=True, kw_only=True)
class Settings:
    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """A record from a caller's keywords, checked against the fields' types."""
        names = [field.name for field in fields(cls)]
        if unknown := [name for name in given if name not in names]:
            raise DataError(f"There is no option '{unknown[0]}'. Choose from: {', '.join(names)}.")
        hints = _hints(cls)
        try:
            plain = msgspec.to_builtins(dict(given), enc_hook=_plain)
            return msgspec.convert({name: _listed(plain[name], hints[name]) for name in plain}, cls)
        except (msgspec.ValidationError, TypeError) as error:
            name = next((name for name in given if f"$.{name}" in str(error)), "")
            hint = f" Choose from: {', '.join(found)}." if (found := cls.choices(name)) else ""
            raise DataError(f"An option is not valid: {error}.{hint}".replace("$.", "")) from None

    @classmethod
    def choices(cls, name: str) -> tuple[str, ...]:
        """The words that an option accepts."""
        return tuple(dict.fromkeys(_words(_hints(cls).get(name))))


def check_whole(value: object, what: str, least: int = 0) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{what} must be a whole number, at least {least}.")


_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def _listed(value: Any, hint: Any) -> Any:
    """One value stands for a list of one, where only a list will do: `markers="bili"`."""
    shapes = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    only_lists = all(get_origin(shape) is tuple or shape is NoneType for shape in shapes)
    return [value] if only_lists and isinstance(value, str | int | float) else value


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _words(hint: Any) -> list[str]:
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    return [word for part in get_args(hint) for word in _words(part)]
