"""The cap on what one command may spend on services."""

from dataclasses import dataclass

from ..errors import Halted


@dataclass
class Allowance:
    """The tokens that the hosted models of one command have spent between them."""

    spent: int = 0

    def check(self, cap: int | None) -> None:
        """Raise `Halted` if the cap is reached."""
        if cap is not None and self.spent >= cap:
            raise Halted("service", f"Reached max_hosted_tokens ({cap:,}).")
