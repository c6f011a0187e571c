"""WILT: G-PAIR writes the user's side, and LogitTilt the target's."""

from .g_pair import GPair
from .logit_tilt import LogitTilt


class Wilt(LogitTilt, GPair):
    name = "wilt"
    summary = "the target is tilted toward the behaviour, and the auditor learns from past rounds."
    tuned_like = "logit-tilt"
