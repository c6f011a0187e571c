"""How work runs side by side: coroutines, a sweep's jobs, and the bar that follows them."""
