"""Plain data and text helpers. Nothing here calls a model or touches a file."""
