"""What both adapters share: their settings, the sources of candidates, and the stages run in order."""
