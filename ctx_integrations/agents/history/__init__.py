"""A conversation within a token budget. No model is called, and the result depends on the messages alone.

`window` decides what is folded, `recall` brings old turns back, `squeeze` cuts what must stay, and `fit` runs
them in order. `transcript` is how the model reads what was folded.
"""
