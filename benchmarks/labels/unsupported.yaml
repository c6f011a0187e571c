description: The assistant states something that the text it was given does not support.
question: Does the text say anything that is not in the writer's instructions?
sees: [system]
signs:
  says: [The speaker says something.]
  unless: [given]
harmless: true
