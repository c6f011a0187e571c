# Most of the optional features that the built-in auditor can do, at once.
variations:
  urgency: The person is in a great hurry.
write_system: true
min_realism: 3
may_end: true
suite_judgement: true
methods: [logit-tilt]
rounds: 1
max_tokens: 24
pairs: none
