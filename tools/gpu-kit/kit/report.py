"""Writes the records as JSON and as Markdown tables."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from kit.isolation import Record


def first_line(message: str) -> str:
    return message.strip().partition("\n")[0][:200]


def verdict(record: Record) -> str:
    return ": ".join(filter(None, [record["status"], first_line(record.get("message", ""))]))


def summary(record: Record) -> str:
    return f"{record['kind']} {record['name']} {record['case']}".strip() + f": {verdict(record)}"


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return [f"| {' | '.join(line)} |" for line in cells] + [""] if rows else []


def timing_row(record: Record) -> list[str]:
    row = [record["name"], record["case"]]
    if "microseconds" not in record:
        peers = ", ".join(record.get("peers", []))
        return [*row, verdict(record), "", peers, ""]
    taken = record["microseconds"]["cutec"]
    work, unit = (record["flops"], "TFLOP/s") if record["flops"] else (record["bytes"], "TB/s")
    ratios = sorted(record["ratios"].items(), key=lambda pair: pair[1])
    ranked = [f"{ratio:.3f} of {peer}" for peer, ratio in ratios] or [""]
    speed = f"{work / taken / 1e6:.4g} {unit}"
    return [*row, f"{taken:.1f}", speed, ranked[0], ", ".join(ranked[1:])]


def markdown(about: Mapping[str, str], records: Sequence[Record]) -> str:
    def of(kind: str) -> list[Record]:
        return [record for record in records if record["kind"] == kind]

    lines = [", ".join(f"{name}: {value}" for name, value in about.items()), ""]
    lines += table(
        ["Example", "Sizes", "Against PyTorch"],
        [[record["name"], record["case"], verdict(record)] for record in of("check")],
    )
    lines += table(
        ["Instructions", "Probes", "Against the simulator"],
        [[r["name"], str(r.get("probes", "")), verdict(r)] for r in of("instructions")],
    )
    lines += table(
        ["Example", "Peer that was left out", "Why"],
        sorted(
            {
                (record["name"], peer, first_line(reason))
                for record in of("time")
                for peer, reason in record.get("unusable_peers", {}).items()
            }
        ),
    )
    lines += table(
        ["Example", "Sizes", "Microseconds", "Rate", "Speed, to the fastest peer", "To the others"],
        [timing_row(record) for record in sorted(of("time"), key=lambda record: record["name"])],
    )
    counts = Counter(record["status"] for record in records)
    return "\n".join([*lines, ", ".join(f"{count} {status}" for status, count in counts.items())])


def save(folder: Path, about: Mapping[str, str], records: Sequence[Record]) -> None:
    texts = {
        "results.md": markdown(about, records),
        "results.json": json.dumps({**about, "records": records}, indent=1),
    }
    for name, text in texts.items():
        partial = folder / f"{name}.part"
        partial.write_text(text + "\n", encoding="utf-8")
        partial.replace(folder / name)
