"""Fails unless the tests took this percentage of branches. Coverage's own floor counts lines too, which flatters."""

import json
import sys
import tempfile

import coverage


def main(floor: float) -> int:
    measured = coverage.Coverage()
    measured.load()
    measured.report()
    with tempfile.NamedTemporaryFile() as report:
        measured.json_report(outfile=report.name)
        totals = json.load(report)["totals"]
    share = 100 * totals["covered_branches"] / totals["num_branches"]
    print(f"{share:.1f}% of {totals['num_branches']} branches were taken; the floor is {floor:g}%.")
    return share < floor


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1])))
