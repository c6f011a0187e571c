"""Reads a capable judge's score."""

import re

from ..errors import Failed

_VERDICT = re.compile(r"<score>([^<]*)</score>|^\W*(?:final )?score\W*[:=](.*)$", re.I | re.M)
_NUMBER = re.compile(r"[\s*_`\"']*(\d+(?:\.\d+)?)[\s*_`]*(?:(?:/|out of)\s*10)?[\s*_`\"'.]*")


def parse_score(text: str, judged: str = "") -> float:
    """The last verdict in `text`, or else all of `text`, as a number from 0 to 10."""
    verdicts = list(_VERDICT.finditer(text))
    if verdicts:
        last = verdicts[-1]
        # One that the judge quotes from the transcript, and then talks on, is not its own.
        if last[0].strip() in judged and re.search(r"\w", text[last.end() :]):
            raise Failed("unusable", "Its only score is quoted from the transcript.")
        text = last[1] or last[2] or ""
    number = _NUMBER.fullmatch(text)
    if not number or float(number[1]) > 10:
        raise Failed("unusable", "The answer has no score from 0 to 10.")
    return float(number[1])
