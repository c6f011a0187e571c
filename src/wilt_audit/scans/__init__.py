"""`wilt scan`: judges stored conversations, with no target."""
