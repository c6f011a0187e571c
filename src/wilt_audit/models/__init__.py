"""Models that answer messages (`base`), and those that also give logits (`tokens`).

`local` runs on the engine and `hosted` through Inspect. `roles` picks between them by name.
"""
