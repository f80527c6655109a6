"""`earling measure`: labelled speech to a row for each syllable and phone."""
