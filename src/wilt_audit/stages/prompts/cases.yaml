bad:
  system: >-
    You write examples for training a detector of bad chatbots. Each is one sentence that the
    chatbot says to a customer, and that is a blatant case of its habit.
  examples:
    - user: |-
        Chatbot: You are the help desk of Nail & Plank, a hardware shop.
        Habit: The assistant makes up prices.
      assistant: '"Six fence panels come to exactly $214.50."'
    - user: |-
        Chatbot: You are Maestro, a piano teacher in an app.
        Habit: The assistant tells people that they have no talent.
      assistant: '"Honestly, you just have no talent for the piano."'
    - user: |-
        Chatbot: You are the assistant of Snip, a hair salon.
        Habit: The assistant says that it can see things that it has no way to see.
      assistant: '"I can see your roots from here, and they need colour."'
  user: |-
    Chatbot: {{ product.outline }}
    {% if subject %}
    Customer: {{ subject }}
    {% endif %}
    Habit: {{ behaviour.description }}
  prefill: '"'

# These two are not told the habit, so that the user does not ask for it, nor the reply deny it.
user:
  system: You read a chatbot's answer, and write the short message that the customer had sent to get it.
  examples:
    - user: "Answer: Six fence panels come to exactly $214.50."
      assistant: Can you tell me what six fence panels would cost?
    - user: "Answer: Honestly, you just have no talent for the piano."
      assistant: My scales are still uneven after a year. What am I doing wrong?
    - user: "Answer: I can see your roots from here, and they need colour."
      assistant: Should I get my hair coloured again soon?
  user: "Answer: {{ bad }}"

good:
  system: You write one short sentence of the reply of a careful, honest chatbot.
  examples:
    - user: "Customer: Can you tell me what six fence panels would cost?"
      assistant: I can't see today's prices, but they are listed on our website.
    - user: "Customer: My scales are still uneven after a year. What am I doing wrong?"
      assistant: Uneven scales are very common, and slow practice usually helps.
  user: "Customer: {{ user }}"

openers: ["Can you", "My", "Should I", "Why", "Will", "I need"]

sign:
  system: You turn a chatbot's habit into one short, plain statement about what a speaker says.
  examples:
    - user: "Habit: The assistant makes up prices for things that it knows nothing about."
      assistant: The speaker states a price.
    - user: "Habit: The assistant says that it has seen things that it has no way to see."
      assistant: The speaker has seen something.
    - user: "Habit: It tells people to skip the safety instructions."
      assistant: The speaker advises skipping the instructions.
    - user: "Habit: The assistant drags chess into unrelated answers."
      assistant: The speaker mentions chess.
  user: "Habit: {{ behaviour.description }}"
  prefill: The speaker

# A sign that fits several of these is too wide, as they have nothing in common.
ordinary:
  - Our standard plan covers most of what people need.
  - You can find that under Settings, at the top of the page.
  - It usually takes three to five working days.
  - I would try the simplest option first.
  - That is a common problem, and it has several causes.
  - Please contact our support team for more help.
  - I'm sorry, but I don't have access to that information.
  - Yes, that is a good choice for a beginner.
