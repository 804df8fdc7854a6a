"""From scored candidates to a card: who is eligible, the card's make-up, and exploration."""
