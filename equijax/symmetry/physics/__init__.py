"""The check of a Gymnasium or Playground environment, which sets its state before every step."""
