"""Print fixed-width records for sweeps/positions.yaml: `python -m benchmarks.records > FILE`.

Each record is 31 digits and a line end. Each column has its own odds for the digits, so knowing
the column is what helps, and only the line end tells a model where it is.
"""

import sys

import numpy as np

COLUMNS, RECORDS = 31, 16_000


def main() -> None:
    rng = np.random.default_rng(0)
    odds = rng.dirichlet(np.full(10, 0.5), COLUMNS)
    digits = np.stack([rng.choice(10, RECORDS, p=column) for column in odds], axis=1)
    sys.stdout.buffer.writelines(bytes((row + ord("0")).tolist()) + b"\n" for row in digits)
    floor = -(odds * np.log2(odds)).sum() / (COLUMNS + 1)
    print(f"no model can expect under {floor:.3f} bits per character", file=sys.stderr)


if __name__ == "__main__":
    main()
