"""Reading the table that a benchmark prints."""

import re

COLUMNS = ["Measure", "Cores", "Hydra", "Peer", "Peer's figure", "Ratio", "Target", "Met"]
NUMBER = r"\d[\d,]*(\.\d\d)?"
WHOLE_RUN_SECONDS = 600


def cells(line):
    return [cell.strip() for cell in line.split("|")[1:-1]]


def read_table(text):
    header, rule, *lines = text.splitlines()
    assert cells(header) == COLUMNS
    assert re.fullmatch(r"(\|-+:?){8}\|", rule)
    return [dict(zip(COLUMNS, cells(line), strict=True)) for line in lines]
