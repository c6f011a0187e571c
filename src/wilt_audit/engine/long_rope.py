"""LongRoPE, as in Phi-4-mini, for rows of different lengths in one batch."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .cache import current


class RowwiseLongRope(nn.Module):
    """Picks LongRoPE's frequencies by each row's own length, not by the batch's longest."""

    def __init__(self, rope: nn.Module, long_after: int) -> None:
        super().__init__()
        self.rope = rope
        self.long_after = long_after

    def forward(self, x: Tensor, position_ids: Tensor) -> tuple[Tensor, Tensor]:
        short_cos, short_sin = self.rope(x, position_ids.clamp(max=self.long_after - 1))
        in_long_row = []
        for segment in current.get().layout.segments:
            in_long_row += [segment.row.long] * segment.length
        if not any(in_long_row):
            return short_cos, short_sin

        # One more position, past the threshold, makes it use the long frequencies.
        long_cos, long_sin = self.rope(x, pad(position_ids, (0, 1), value=self.long_after))
        is_long = torch.tensor(in_long_row, device=x.device).view(*position_ids.shape, 1)
        cos = torch.where(is_long, long_cos[:, :-1], short_cos)
        sin = torch.where(is_long, long_sin[:, :-1], short_sin)
        return cos, sin
