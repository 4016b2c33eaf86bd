"""What may be done about a doubtful answer: ask again, send the model back, or add a line."""
