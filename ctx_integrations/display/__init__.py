"""Results drawn as HTML, for notebooks and for the command's `--html`.

The drawings hold no script and load nothing. Users' text reaches them only through `markup.escape`.
This package takes plain values and knows no stage; the stages import it when they are first drawn.
"""
