"""A network that reads a word at a step, and says what that implies for the next character."""
