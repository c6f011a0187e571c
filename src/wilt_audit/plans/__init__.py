"""The edge: what people give is validated here, once, and is typed from then on.

`layers` stacks the sources of settings. The others each turn them into what one command will do,
and refuse what cannot be done. No model is touched.
"""
