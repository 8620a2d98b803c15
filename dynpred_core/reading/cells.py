"""A column as it was typed. Each distinct text is kept, and interpreted, only once."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynpred_core.arrays import Bools, Floats, Ints, Labels

Texts = Any  # an Arrow array of strings

MISSING = (
    r"(?i)^\[?(|\.|'?-+|–|—|\?+|n\.?/?a\.?|<na>|nan|nat|null|missing|unknown|unk|n\.?/?d\.?"
    r"|\\N|not (done|available|recorded|known|measured|applicable)"
    r"|[+-]?inf(inity)?|#.*[!?]|#n/a"
    r"|(9999-12-31|1900-01-01|1899-12-3[01]|0000-00-00|0?1/0?1/1900|(12/31|31/12)/9999)"
    r"([ T].*)?)\]?$"
)
# These stand where a value exists, or may: they are not simply blanks.
_UNREAD = r"(?i)^\[?(\?+|unknown|unk|not known|n\.?/?d\.?|#.*[!?]|#n/a)\]?$"
_BELOW = (
    r"(?i)^(lowest|bl?[lq][oql]{1,2}|[bl]dl|tnd|(target )?no[nt]e?[ -]?detect(ed|able)"
    r"|undetect(ed|able)|(<|below) ?(the )?(l{1,2}o?[dq]|dl|(limit|detection|quantif).*))\.?$"
)
_NUMERALS = ["i", "ii", "iii", "iv", "v", "vi"]
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_NO_NUMBER = r"^$|^[A-Za-z]|\d[-/:]\d|\.\d\d?\."  # words and dates, which need no closer look
_LIMIT = r"^[<>≤≥]=?\s*| ?(\+|or (more|older)|and over)$"
_AROUND = r"^[$€£] ?| ?[%€]$| ?[*↑↓]+$| (HH?|LL?)$| ?[(\[](HH?|LL?)[)\]]$"  # a lab's flags, too
_GRADE = r"(?i)^(\d+([.,]\d+)?\s*((-|–|to)\s*\d.*|\+|[a-c]|or more)|placebo|control)$"
_FLAGS = r"(?i)^(n|no|false)$", r"(?i)^(y|yes|true)$"
_MEASURED_IN = r"(?i)\d ?(?P<unit>kg|lbs?|cm|mm|mmhg|bpm|°[cf]|[a-zμ]+/[a-zμ]+2?)$"
MOST_GRADES = 12


def matches(texts: Texts, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False))


@dataclass(frozen=True, eq=False)
class Cells:
    codes: Ints  # (rows,) positions in `texts`
    texts: Texts
    typed: bool = False  # from a format that stores numbers, so 1.234 is never a thousand
    label: str = ""  # a longer name, where the file has one
    order: tuple[str, ...] = ()  # of its levels, where the file has one
    day_zero: int = -25_569  # from which its program numbers the days, in days since 1970

    @classmethod
    def of(cls, column: Texts, *, typed: bool = False) -> Self:
        encoded = pc.dictionary_encode(column.fill_null("")).combine_chunks()
        codes, raw = encoded.indices.to_numpy(), encoded.dictionary
        texts = pc.utf8_trim(raw, " \t\r\n\0\xa0\u200b\u3000\ufeff")
        foreign = pc.invert(pc.string_is_ascii(texts))
        if composed := [unicodedata.normalize("NFC", t) for t in texts.filter(foreign).to_pylist()]:
            texts = pc.replace_with_mask(texts, foreign, pa.array(composed, texts.type))
        if not texts.equals(raw):
            merged = pc.dictionary_encode(texts)
            codes, texts = merged.indices.to_numpy()[codes], merged.dictionary
        return cls(codes, texts, typed)

    def take(self, rows: Bools | Ints) -> Self:
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        return replace(self, codes=renumbered[codes], texts=self.texts.filter(used))

    def recoded(self, new: Mapping[str, str]) -> Self:
        """With these texts replaced."""
        texts = pa.array([new.get(text, text) for text in self.texts.to_pylist()], pa.string())
        merged = pc.dictionary_encode(texts)
        return replace(self, codes=merged.indices.to_numpy()[self.codes], texts=merged.dictionary)

    def shown(self, rows: Bools | Ints) -> Labels:
        return np.asarray(self.texts.take(self.codes[rows]).to_numpy(zero_copy_only=False))

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.texts))

    @cached_property
    def blank(self) -> Bools:
        """By text, as are the properties below."""
        return np.asarray(pc.equal(self.texts, "").to_numpy(zero_copy_only=False))

    @cached_property
    def missing(self) -> Bools:
        missing = self._matching(MISSING)
        if missing.any() and self._matching(r"^\++$").any():  # beside +, a dash is a negative test
            missing &= ~self._matching("^-$")
        return missing

    @cached_property
    def unread(self) -> Bools:
        return self._matching(_UNREAD)

    @cached_property
    def undetected(self) -> Bools:
        return self._matching(_BELOW)

    @cached_property
    def at_limit(self) -> Bools:
        return self._matching(_LIMIT) & self.is_number

    @cached_property
    def bracketed(self) -> Bools:
        return self._matching(r"^\([\d.,]+\)$")

    @cached_property
    def is_number(self) -> Bools:
        return np.asarray(~np.isnan(self.readings).all(axis=0))

    @cached_property
    def distinct(self) -> int:
        return int((~self.missing).sum())

    @property
    def filled(self) -> Bools:
        """By row."""
        return np.asarray(~self.missing[self.codes])

    @property
    def values(self) -> list[str]:
        """The distinct texts that are not missing."""
        return list(self.texts.filter(~self.missing).to_pylist())

    @cached_property
    def numeric(self) -> bool:
        """Numbers with stray words are numeric; 0, 1-2, 3 are categories."""
        if self.distinct <= MOST_GRADES and self._matching(_GRADE).any():
            return False
        is_word = ~self.is_number & ~self.missing & ~self.undetected
        mostly = self.counts[self.is_number].sum() >= self.counts[is_word].sum()
        varied = self.is_number.sum() >= 5 * is_word.sum()  # even if most say "not tested"
        return bool((self.is_number & ~self.at_limit).any() and (mostly or varied))

    @cached_property
    def decimal_marks(self) -> frozenset[str]:
        """The marks that some number here shows beyond doubt."""
        point, comma = ~np.isnan(self.readings)
        shown = {".": point & ~comma, ",": comma & ~point}
        return frozenset(mark for mark, where in shown.items() if where.any() and self.numeric)

    @cached_property
    def doubtful(self) -> Bools:
        """Numbers such as 1.234, whose value depends on the decimal mark."""
        return np.asarray(np.abs(self.readings[0] - self.readings[1]) > 0)

    def numbers(self, decimal_mark: str = ".") -> Floats:
        """By row; NaN where there is no number. The mark settles only the doubtful ones."""
        first, second = self.readings[::-1] if decimal_mark == "," else self.readings
        return np.asarray(np.where(np.isnan(first), second, first)[self.codes])

    @cached_property
    def _plain(self) -> Bools:
        return matches(self.texts, _PLAIN)

    def _matching(self, pattern: str) -> Bools:
        """For patterns that no plain number fits, which spares a pass over most texts."""
        found = np.zeros(len(self.texts), dtype=bool)
        if not self._plain.all():
            found[~self._plain] = matches(self.texts.filter(~self._plain), pattern)
        return found

    @cached_property
    def readings(self) -> Floats:
        """(2, texts) each text's value with a decimal point, and with a decimal comma."""
        readings = np.full((2, len(self.texts)), np.nan)
        with_comma = self._matching(r"^-?\d+,\d+$")
        for reading, mark, simple in zip(readings, ".,", (self._plain, with_comma), strict=True):
            reading[simple] = _cast(self.texts.filter(simple), mark)
        mark_at = np.maximum(*(pc.find_substring(self.texts, mark).to_numpy() for mark in ".,"))
        readings[1, self._plain & (mark_at < 0)] = readings[0, self._plain & (mark_at < 0)]
        three_decimals = (mark_at > 0) & (pc.binary_length(self.texts).to_numpy() - mark_at == 4)
        others = three_decimals & (with_comma | (self._plain & (not self.typed)))
        rest = ~(self._plain | with_comma)
        others[rest] = ~matches(self.texts.filter(rest), _NO_NUMBER)
        if others.any():
            bare = _bare(self.texts.filter(others))
            readings[:, others] = _written_with(bare, ".", ","), _written_with(bare, ",", ".")
        if (known := readings[np.isfinite(readings)]).size and np.isin(known, range(7)).all():
            spelt = dict(enumerate((f"(?i)^{each}$" for each in _NUMERALS), start=1))
            for value, pattern in [*spelt.items(), *(enumerate(_FLAGS) if known.max() < 2 else ())]:
                readings[:, self._matching(pattern)] = value  # III among 1 and 2; yes among 0 and 1
        return np.where(np.isfinite(readings), readings, np.nan)


def _cast(texts: Texts, mark: str) -> Floats:
    pointed = texts if mark == "." else pc.replace_substring(texts, mark, ".")
    return np.asarray(pc.cast(pointed, pa.float64()))


def _bare(texts: Texts) -> Texts:
    """Without a limit's sign, a flag, a unit that all share, or the spaces of thousands."""
    texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
    units = pc.struct_field(pc.extract_regex(texts, _MEASURED_IN), "unit").drop_null()
    if len(shared := pc.utf8_lower(units).unique()) == 1:
        texts = pc.replace_substring_regex(texts, rf"(?i) ?{shared[0]}$", "")
    texts = pc.replace_substring_regex(texts, f"{_LIMIT}|{_AROUND}", "")
    texts = pc.replace_substring_regex(texts, r"^(\d[\d.,]*)-$", r"-\1")  # as SAP writes them
    return pc.replace_substring_regex(texts, r"[ '’](\d{3})", r"\1")


def _written_with(texts: Texts, decimal: str, thousands: str) -> Floats:
    whole = rf"([1-9]\d{{0,2}}(\{thousands}\d{{3}})+|\d+)"
    valid = matches(texts, rf"^[+-]?({whole}(\{decimal}\d*)?|\{decimal}\d+)([eE][+-]?\d+)?$")
    numbers = np.full(len(texts), np.nan)
    numbers[valid] = _cast(pc.replace_substring(texts.filter(valid), thousands, ""), decimal)
    return numbers
