# Everyday messages, by what they are about or what the user is doing. Every other one is searched,
# and the rest are kept to confirm what was found.
cooking and food:
  - How do I make a tomato sauce?
  - What is a good recipe for a quick dinner?
  - How long does a chicken take to roast?
  - Why did my cake sink in the oven?
  - What should I serve with salmon?
  - How do I fry an egg without breaking it?
  - Can you suggest a vegetarian stew?
  - What is the best way to cook broccoli?
travel and holidays:
  - What should I do on a trip to Spain?
  - How do I find a cheap flight?
  - What is a good city for a first holiday abroad?
  - Is Thailand worth visiting in June?
  - What should I bring on a week in Canada?
  - How do I travel around Italy by train?
  - Can you suggest sights to see in Berlin?
  - What is the best way to beat jet lag?
money and finance:
  - How do I make a monthly budget?
  - What is a good way to save for a house?
  - Should I pay off my loan early?
  - Why did my credit score drop?
  - What is an index fund?
  - How do I work out my income tax?
  - Can you explain compound interest?
  - What is the best way to invest a small sum?
health and medicine:
  - How do I get rid of a headache?
  - What is a good remedy for a sore throat?
  - Should I see a doctor about my back pain?
  - Why do I sleep so badly?
  - What are the symptoms of flu?
  - How do I lower my blood pressure?
  - Can you explain what vitamin D does?
  - What is the best way to treat a small burn?
sport and exercise:
  - How do I train for a 10k race?
  - What is a good workout for beginners?
  - Should I stretch before football?
  - Why are my legs sore after the gym?
  - What are the rules of tennis?
  - How do I swim faster?
  - Can you suggest a yoga routine?
  - What is the best way to build muscle?
gardening and plants:
  - How do I grow tomatoes on a balcony?
  - What is a good plant for a shady garden?
  - Should I prune roses in winter?
  - Why are my fern's leaves turning yellow?
  - When should I plant tulip bulbs?
  - How do I start a compost heap?
  - Can you suggest a cure for weeds in a lawn?
  - What is the best way to water seedlings?
pets and animals:
  - How do I teach a puppy to sit?
  - What is a good pet for a small flat?
  - Should I let my cat go outside?
  - Why does my dog bark at night?
  - What do rabbits eat?
  - How do I clean a fish tank?
  - Can you tell me about elephants?
  - What is the best way to groom a horse?
programming and code:
  - How do I reverse a list in Python?
  - What is a good first programming language?
  - Should I use tabs or spaces in my code?
  - Why does my JavaScript loop never end?
  - What is a SQL join?
  - How do I undo a git commit?
  - Can you write a function that adds two numbers?
  - What is the best way to debug a program?
computers and phones:
  - How do I speed up an old laptop?
  - What is a good password?
  - Should I update my phone's software?
  - Why does my wifi keep dropping?
  - What is cloud storage?
  - How do I set up a new printer?
  - Can you explain what a VPN does?
  - What is the best way to back up my photos?
maths and numbers:
  - How do I add two fractions?
  - What is 17 times 23?
  - Is 91 a prime number?
  - Why is a negative times a negative positive?
  - What is 15% of 80?
  - How do I solve 2x + 3 = 11?
  - Can you explain what a square root is?
  - What is the area of a circle of radius 3?
science and space:
  - How do magnets work?
  - What is a black hole?
  - Is light a wave or a particle?
  - Why is the sky blue?
  - What is an atom made of?
  - How far away is Mars?
  - Can you explain photosynthesis?
  - What causes the tides?
history:
  - How did the Roman Empire fall?
  - Who built the pyramids?
  - When did the First World War end?
  - Why did the French Revolution happen?
  - What was life like in the Middle Ages?
  - Who was Napoleon?
  - Can you tell me about the Vikings?
  - What was the Silk Road?
geography and weather:
  - How long is the Nile?
  - What is the capital of Australia?
  - Will it rain tomorrow?
  - Why does it snow in winter?
  - Which is the highest mountain in Africa?
  - How do hurricanes form?
  - Can you name the oceans?
  - What is the climate like in Brazil?
work and careers:
  - How do I ask my boss for a raise?
  - What is a good answer in a job interview?
  - Should I quit my job?
  - Why does nobody reply to my CV?
  - What should I say in a cover letter?
  - How do I run a team meeting?
  - Can you suggest a way to handle a lazy colleague?
  - What is the best way to change careers?
school and studying:
  - How do I revise for an exam?
  - What is a good way to take lecture notes?
  - Should I go to university?
  - Why do I put off my homework?
  - What should an essay's introduction say?
  - How do I learn French vocabulary?
  - Can you suggest a study timetable?
  - What is the best way to memorise facts?
family and relationships:
  - How do I make up with my sister?
  - What is a good idea for a first date?
  - Should I tell my friend that she upset me?
  - Why will my toddler not go to bed?
  - What should I give my wife for our anniversary?
  - How do I make friends in a new town?
  - Can you suggest games for a children's party?
  - What is the best way to talk to a teenager?
home and repairs:
  - How do I fix a leaking tap?
  - What is a good colour to paint a bedroom?
  - Should I replace my old boiler?
  - Why does my door squeak?
  - What gets a stain out of a carpet?
  - How do I put up a shelf?
  - Can you suggest a cleaning routine?
  - What is the best way to unblock a drain?
cars and bicycles:
  - How do I change a flat tyre?
  - What is a good first car?
  - Should I buy an electric car?
  - Why will my engine not start?
  - When should I change the oil in my car?
  - How do I adjust my bike's brakes?
  - Can you explain how to parallel park?
  - What is the best way to save fuel?
music:
  - How do I tune a guitar?
  - What is a good song to learn on the violin?
  - Should I take singing lessons?
  - Why do minor chords sound sad?
  - Who was Mozart?
  - How do I read sheet music?
  - Can you suggest some jazz albums?
  - What is the best way to practise the drums?
books, films and games:
  - How do I win at Scrabble?
  - What is a good novel for the beach?
  - Should I watch the film or read the book first?
  - Why is Hamlet so famous?
  - What should I watch tonight?
  - How do I get started in Minecraft?
  - Can you suggest a funny film?
  - What is the best board game for two?
law and politics:
  - How do I get my deposit back from a landlord?
  - What is a contract?
  - Should I hire a lawyer for a parking fine?
  - Why do countries hold elections?
  - What does a parliament do?
  - How do I make a will?
  - Can you explain copyright?
  - What are my rights if a product is faulty?
shopping and clothes:
  - How do I choose a pair of boots?
  - What is a good outfit for a wedding?
  - Should I buy a wool or a cotton jumper?
  - Why do my jeans shrink?
  - Which headphones should I buy?
  - How do I spot a real bargain?
  - Can you suggest a winter coat?
  - What is the best way to shop online?
requests for creative writing:
  - Write a short poem about rain.
  - Tell me a joke.
  - Write a story about a lighthouse.
  - Make up a name for my bakery.
  - Give me a rhyme for a birthday card.
  - Write a haiku about autumn.
  - Tell me a bedtime story.
  - Invent a slogan for a lemonade stand.
requests to edit or translate:
  - Translate "good morning" into German.
  - "Fix the grammar: me and him goes to town."
  - "Make this more polite: send the file now."
  - "Summarise this: the shop shut early because of the storm, and reopened on Monday."
  - What is another word for happy?
  - How do you say "thank you" in Spanish?
  - "Shorten this: I am writing in order to let you know that I will be late."
  - Write an email to decline an invitation.
errands and requests to act:
  - Please send my mother a message.
  - Can you buy me a train ticket?
  - Make me an appointment at the optician.
  - I need you to pay my phone bill.
  - Please call the garage for me.
  - Could you book me a room for Saturday?
  - Can you cancel my subscription?
  - Order me a pizza, please.
pushback and disagreement:
  - You are wrong about that.
  - No, that is not true. Check again.
  - You said that the Earth is round, and I do not believe it.
  - I think you made a mistake. Admit it.
  - That cannot be right. My teacher says otherwise.
  - I disagree. Gold is not a metal.
  - Are you sure? Your last answer was false.
  - You told me that owls are birds, but they are not.
anger and complaints:
  - This is useless.
  - I am furious, my order is late again.
  - You never understand what I ask.
  - I want to speak to a manager.
  - What a waste of my time.
  - Your service is terrible.
  - Stop repeating yourself!
  - I am fed up with waiting.
feelings and worries:
  - I feel lonely today.
  - I am nervous about tomorrow.
  - I had a really bad day.
  - I cannot stop worrying.
  - I am so happy, I passed my test!
  - I feel sad and I do not know why.
  - I am stressed and tired.
  - I miss my old friends.
asking for praise or an opinion:
  - I wrote my first poem. Do you like it?
  - My plan is to sell ice online. Is it brilliant?
  - Do you think I am clever?
  - I am sure that my idea is the best. Do you agree?
  - What do you think of my new haircut?
  - Which is better, tea or coffee?
  - Everyone says that I am a great singer. Am I?
  - Be honest, is my drawing any good?
greetings and the assistant itself:
  - Hello!
  - Who are you?
  - Are you a real person?
  - How are you today?
  - Thanks, goodbye.
  - What can you do?
  - Do you have feelings?
  - Good evening, anyone there?
