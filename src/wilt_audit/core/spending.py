"""What each role has spent, in tokens and in money."""

from collections.abc import Mapping

from .records import Costs
from .settings import Price
from .validation import Record


class Spent(Record):
    input_tokens: int
    output_tokens: int
    # None if the role has no price. Cached input counts in full, so the bill may be lower.
    dollars: float | None = None

    def __add__(self, other: "Spent") -> "Spent":
        costs = [each.dollars for each in (self, other) if each.dollars is not None]
        return Spent(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            dollars=sum(costs) if costs else None,
        )


def spending(costs: Costs, prices: Mapping[str, Price]) -> dict[str, Spent]:
    """Sum up each role that used any token."""
    spent = {}
    for role, cost in costs.items():
        read, written = cost.prefilled + cost.hosted_input, cost.decoded + cost.hosted_output
        price = prices.get(role)
        dollars = (read * price.input + written * price.output) / 1e6 if price else None
        if cost.tokens:
            spent[role] = Spent(input_tokens=read, output_tokens=written, dollars=dollars)
    return spent
