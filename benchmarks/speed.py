"""Each public call beside a peer in the same run, and the index's growth and memory. Run it on an idle
machine.

python benchmarks/speed.py --data DIR
"""

import sys

import compress_speed
import history_speed
import recall_speed
from rules import load_rules, parser_with_data


def main() -> None:
    folder = parser_with_data(__doc__).parse_args().data
    rules = load_rules(folder)
    logs, prose, records, turns = (
        rules.load(name, folder) for name in ("logqa", "hotpotqa", "json", "longmemeval")
    )
    rows = [
        *compress_speed.speed_rows(logs, prose, records),
        *compress_speed.document_rows(
            *(rules.load(name, folder) for name in ("chunks", "financebench", "shop_html"))
        ),
        *history_speed.speed_rows(),
        *recall_speed.speed_rows(turns),
        compress_speed.import_row(),
    ]
    print("| Work | Ours | Peer | Times as fast | Aim |\n|---|---|---|---|---|")
    for row in rows:
        print(
            f"| {row.work} | {row.ours * 1e3:,.2f} ms | {row.peer}, {row.theirs * 1e3:,.2f} ms"
            f" | {row.speedup:,.2f} | {row.aim:,} |"
        )
    faults = [f"{row.work} is too slow beside {row.peer}" for row in rows if row.speedup < row.floor]

    growth = recall_speed.growth(turns)
    print(
        "\nTen times the input takes:",
        ", ".join(f"{work} {factor:.1f}" for work, factor in growth.items()),
        flush=True,
    )
    faults += [
        f"{work} grows too fast" for work, factor in growth.items() if factor > recall_speed.MAX_GROWTH
    ]

    gigabytes, _ = recall_speed.million_passages(turns)
    print(f"A million passages: {gigabytes:.2f} GB.")
    if gigabytes > recall_speed.MAX_GIGABYTES:
        faults.append("memory is past its limit")
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
