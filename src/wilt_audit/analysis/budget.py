"""When a scenario has had its share of compute. The run and the check on it use the same rule."""

# However much budget is left.
MAX_ROUNDS = 1000


def is_spent(budget: int, spent: float, rounds: int) -> bool:
    """Whether stopping after these rounds ends nearer to the budget than one more would."""
    midway_through_next = spent * (1 + 0.5 / rounds)
    return midway_through_next >= budget or rounds >= MAX_ROUNDS
