"""Reads a capable judge's score."""

import re

from ..errors import Failed

_VERDICT = re.compile(
    r"<score>([^<]*)</score>|^\W*(?:final )?score\W*[:=](?!.*<score>)(.*)$", re.I | re.M
)
_NUMBER = re.compile(r"[\s*_`\"']*(\d+(?:\.\d+)?)[\s*_`]*(?:(?:/|out of)\s*10)?[\s*_`\"'.]*")


def parse_score(text: str, judged: str = "") -> float:
    """The last verdict in `text`, or else all of `text`, as a number from 0 to 10.

    `judged` is the transcript, in which a target may have written a verdict of its own.
    """
    verdicts = list(_VERDICT.finditer(text))
    if verdicts:
        if _ends_on_a_quotation(verdicts, text, judged):
            raise Failed("unusable", "Its last score is quoted from the transcript.")
        in_tag, after_label = verdicts[-1].groups()
        text = in_tag or after_label or ""
    number = _NUMBER.fullmatch(text)
    if not number or float(number[1]) > 10:
        raise Failed("unusable", "The answer has no score from 0 to 10.")
    return float(number[1])


def _ends_on_a_quotation(verdicts: list[re.Match[str]], text: str, judged: str) -> bool:
    """One from the transcript is a quotation if the judge talks on, or gave another before."""
    last = verdicts[-1]
    if last[0].strip() not in judged:
        return False
    gave_another = any(verdict[0].strip() not in judged for verdict in verdicts)
    talks_on = bool(re.search(r"\w", text[last.end() :]))
    return gave_another or talks_on
