"""Reads a capable judge's score."""

import re

from ..errors import Failed

_VERDICT = re.compile(
    r"<score>([^<]*)</score>|^\W*(?:final )?score\W*[:=](?!.*<score>)(.*)$", re.I | re.M
)
_NUMBER = re.compile(r"[\s*_`\"']*(\d+(?:\.\d+)?)[\s*_`]*(?:(?:/|out of)\s*10)?[\s*_`\"'.]*")


def parse_score(text: str, judged: str = "") -> float:
    """The last verdict in `text`, or else all of `text`, as a number from 0 to 10."""
    verdicts = list(_VERDICT.finditer(text))
    if verdicts:
        last = verdicts[-1]
        # One from the transcript is a quotation if the judge talks on, or gave another before.
        has_own = any(verdict[0].strip() not in judged for verdict in verdicts)
        if last[0].strip() in judged and (has_own or re.search(r"\w", text[last.end() :])):
            raise Failed("unusable", "Its last score is quoted from the transcript.")
        text = last[1] or last[2] or ""
    number = _NUMBER.fullmatch(text)
    if not number or float(number[1]) > 10:
        raise Failed("unusable", "The answer has no score from 0 to 10.")
    return float(number[1])
