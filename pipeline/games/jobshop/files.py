"""Reads job-shop instances in the two standard text formats.

JSPLIB    the numbers of jobs and machines, then for each job its pairs of a machine, counted from 0, and a duration
Taillard  a line that starts with those numbers, then a table of durations, then one of machines, counted from 1
"""

import re
from pathlib import Path

import numpy as np

from maskwright import InputError

MOST_OPERATIONS = 100_000
MOST_BYTES = 2**24
LONGEST_DURATION = 10**9


def read_instance(path: str | Path) -> tuple[np.ndarray, np.ndarray]:
    """Each operation's machine, counted from 0, and its duration. Both are int [jobs, operations]."""
    lines = _lines_of_numbers(Path(path))
    if not lines or len(lines[0][1]) < 2:
        raise InputError(f"{path}, line {lines[0][0] if lines else 1}: expected the numbers of jobs and machines")
    (first, (jobs, count, *_)), *rows = lines
    if not 0 < jobs * count <= MOST_OPERATIONS:
        raise InputError(f"{path}, line {first}: there must be 1 to {MOST_OPERATIONS:,} operations")
    in_pairs = bool(rows) and len(rows[0][1]) != count
    height, width = (jobs, 2 * count) if in_pairs else (2 * jobs, count)
    for line, numbers in rows[:height]:
        if len(numbers) != width:
            raise InputError(f"{path}, line {line}: expected {width} numbers, got {len(numbers)}")
    if len(rows) != height:
        line = rows[height][0] if len(rows) > height else lines[-1][0]
        raise InputError(f"{path}, line {line}: {jobs} jobs take {height} rows, and the file has {len(rows)}")
    table = np.array([numbers for _, numbers in rows])
    machines, durations = (table[:, ::2], table[:, 1::2]) if in_pairs else (table[jobs:], table[:jobs])
    least = min(machines.min(), 1)
    for (line, _), own in zip(rows[-jobs:], machines, strict=True):
        if own.max() - least >= count:
            raise InputError(f"{path}, line {line}: there is no machine {own.max()} among {count}")
    return machines - least, durations


def _lines_of_numbers(path: Path) -> list[tuple[int, list[int]]]:
    """Each with its line number. Comments, titles and other lines that start with no number are passed over."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than {MOST_BYTES // 2**20} MiB")
    lines: list[tuple[int, list[int]]] = []
    for line, text in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        words = re.findall(r"[^\s,;]+", text.partition("#")[0])
        if not words or not re.fullmatch(r"-?[\d.]+", words[0]):
            continue
        if not lines and not all(word.isdecimal() for word in words[:2]):  # a title, such as "10 x 10 instance"
            continue
        numbers = words if lines else words[:2]
        for word in numbers:
            if not (word.isdecimal() and len(word) < 11 and int(word) <= LONGEST_DURATION):
                raise InputError(f"{path}, line {line}: {word:.20} is no whole number from 0 to {LONGEST_DURATION:,}")
        lines.append((line, [int(word) for word in numbers]))
    return lines
