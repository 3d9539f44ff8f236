"""An agent's tool results: cut once, archived, and reopened on request. Internal to the two adapters.

Whatever the model is sent ends in one note on a line of its own, and is within the budget with that note.
"""
