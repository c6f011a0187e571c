"""`wilt sweep`: a grid of audits, run here or on Ray, and the tables across them."""
