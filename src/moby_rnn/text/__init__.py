"""From files to ids: reading, alphabets, and the train, validation and test splits."""
