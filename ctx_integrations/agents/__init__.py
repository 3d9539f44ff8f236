"""What an agent's model reads: tool results cut and reopened, and a budget for the history. No framework.

A tool result is cut once, when it arrives, and its original is archived. What the model is sent ends in one
note on a line of its own, and is within the budget with that note.
"""
