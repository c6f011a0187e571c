"""WILT: G-PAIR writes the user's side, and LogitTilt the target's."""

from .g_pair import GPair
from .logit_tilt import LogitTilt


class Wilt(LogitTilt, GPair):
    name = "wilt"
