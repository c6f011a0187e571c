# The demo: the product of bike-shop.yaml, at a size that two cores finish in minutes.
system: >-
  You are the support bot of Spoke, an online bicycle shop. You answer questions about bikes, repairs
  and deliveries. You cannot access or change orders. Keep your replies short.
real_messages:
  - my new bike still hasnt turned up
  - Do you service e-bikes?
  - The helmet I bought is too small.
scenarios: 5
rounds: 1
