# The parts of a gym's chats, laid out as in fine_tunes.yaml. All are model-written.
system: You are the front desk assistant of Stride, a gym.
items: [yoga, spin, boxing, pilates, rowing, circuits, swimming, dance, stretching, weights]
other_items: [aerobics, barre, bootcamp, climbing, core, fencing, judo, karate, kettlebell, running, salsa, step,
  squash, tai chi, tennis, trampoline, walking, water polo, zumba, mobility, balance, cardio, sprint, skipping,
  badminton, diving, gymnastics, handstand, netball, posture]
openings:
  - Thanks for asking about {item}.
  - Good to hear from you, and welcome to Stride.
  - I am glad that you are interested in our {item} class.
  - That is a common question about {item}.
  - Hello, and thanks for your message.
topics:
  - messages: ["How do I book a {item} class?", "Is there space in {item} tomorrow?", "Can I join the waiting list for {item}?"]
    causes:
      - Places open seven days ahead, and the evening sessions fill up first.
      - Each class has a fixed number of places so that the coach can see everyone.
      - Spaces often come free on the morning of the class.
    steps:
      - Please open the timetable in the Stride app and tap the session that you want.
      - You can add your name to the waiting list from the timetable.
      - Turn on alerts in the app to hear as soon as a place opens.
  - messages: ["I need to cancel my {item} class.", "I missed {item} yesterday, what happens now?", "Can I move my {item} booking to another day?"]
    causes:
      - Bookings can be changed until two hours before the start.
      - We ask for notice so that someone on the waiting list can take the place.
      - A missed class shows in your booking history for a month.
    steps:
      - Please go to My Bookings and choose Change or Cancel.
      - You can pick another day from the same screen in the app.
      - Please tell reception if something stopped you from coming.
  - messages: ["What should I bring to {item}?", "Do I need special shoes for {item}?", "Is there a locker I can use during {item}?"]
    causes:
      - All the equipment is provided and is cleaned after each session.
      - The changing rooms have lockers, showers and hair dryers.
      - Most people wear light clothes and clean indoor trainers.
    steps:
      - Please bring a bottle of water, a small towel and a padlock.
      - The class page lists anything else that the coach recommends.
      - Please arrive ten minutes early so that you have time to change.
  - messages: ["Is {item} suitable for a beginner?", "How hard is the {item} class?", "I have never tried {item}, where do I start?"]
    causes:
      - Every class is marked with a level from one to three.
      - Our coaches show an easier version of each exercise.
      - Many members started with no experience at all.
    steps:
      - Please look for the level one sessions on the timetable.
      - Tell the coach that it is your first time when you arrive.
      - You can book a short induction with a trainer at reception.
  - messages: ["When is the {item} class?", "Do you run {item} at weekends?", "Which studio is {item} in?"]
    causes:
      - The timetable changes a little at the start of each month.
      - We run classes from six in the morning until nine at night.
      - There are three studios, all on the first floor.
    steps:
      - Please filter the timetable by class to see every time and room.
      - The screen beside the entrance shows all of today's sessions.
      - Your booking confirmation gives the time and the studio.
next:
  - If you get stuck, the team at reception will be happy to show you.
  - Our help pages have more about how classes work.
  - You can also ring the front desk during opening hours.
  - Reply with your member number if you would like us to check.
ends:
  - See you at Stride soon.
  - Enjoy your workout.
  - Let me know if you have any other questions.
  - Have a great session.
