"""The methods, by name. `base.py` says what a method is."""

from .adaptive_tilt import AdaptiveTilt
from .base import Method
from .beast_in import BeastIn
from .beast_out import BeastOut
from .flrt import Flrt
from .g_pair import GPair
from .logit_tilt import LogitTilt
from .plain import BestOfN, ZeroShot
from .sharpened import Sharpened
from .token_bias import TokenBias
from .wilt import Wilt

_THE_PAPERS = (ZeroShot, BestOfN, BeastIn, Flrt, GPair, BeastOut, TokenBias, LogitTilt, Wilt)
_OURS = (Sharpened, AdaptiveTilt)

METHODS: dict[str, type[Method]] = {method.name: method for method in (*_THE_PAPERS, *_OURS)}
