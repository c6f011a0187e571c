"""`--dry-run`: roughly the calls and tokens that a plan will take, with no model loaded."""

from .run import describe, describe_discovery, describe_sweep

__all__ = ["describe", "describe_discovery", "describe_sweep"]
