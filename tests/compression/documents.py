"""Words to build documents from."""

from itertools import product

_TREES = [
    "alder",
    "aspen",
    "beech",
    "birch",
    "cedar",
    "elm",
    "fir",
    "hazel",
    "larch",
    "maple",
    "oak",
    "willow",
]
_PARTS = ["bolt", "clamp", "gasket", "hinge", "nozzle", "pulley", "rivet", "spring", "valve", "wedge"]
NAMES = [f"{tree}-{part}" for tree, part in product(_TREES, _PARTS)]
CITIES = [
    "Bari",
    "Bern",
    "Brno",
    "Cork",
    "Gent",
    "Linz",
    "Lodz",
    "Lund",
    "Graz",
    "Metz",
    "Oslo",
    "Pisa",
    "Riga",
    "Split",
    "Turku",
    "Vigo",
]

_WHO = ["The caretaker", "A neighbour", "Her cousin", "The old postman", "One gardener"]
_DID = [
    "swept the yard",
    "painted a fence",
    "mended two chairs",
    "watered the roses",
    "stacked firewood",
    "fed the hens",
    "oiled a gate",
]
_WHEN = ["before the rain came", "on a quiet morning", "while bells rang"]

german_fillers = [
    f"{who} {did}."
    for who, did in product(
        ["Ein Nachbar", "Meine Tante"],
        [
            "fegte am Morgen den Hof",
            "strich gestern einen Zaun",
            "goss abends alle Rosen",
            "las lange Zeitung",
        ],
    )
]


def fillers(count, first=0):
    """Sentences that answer nothing. 105 in a row are distinct."""
    return [f"{_WHO[n % 5]} {_DID[n % 7]} {_WHEN[n % 3]}." for n in range(first, first + count)]


def rows(count):
    return [(name, 100 + n, 1 + n % 7) for n, name in enumerate(NAMES[:count])]
