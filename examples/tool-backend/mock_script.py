"""Prints the model's part for ../mock_model.py. The box really runs the two programs in it."""

import json

PRIMES = """\
primes, candidate = [], 2
while len(primes) < 50:
    if all(candidate % prime for prime in primes):
        primes.append(candidate)
    candidate += 1
print(*primes)
"""

READ = """\
python3 -c 'import pypdf; print(pypdf.PdfReader("report.pdf").pages[0].extract_text())' >report.txt
cat report.txt
python3 -c 'import openpyxl; print(*openpyxl.load_workbook("figures.xlsx").active.values)'
"""

UPDATE = r"""
import re
from pathlib import Path

import openpyxl

report = Path("report.txt").read_text()
quarter = re.search(r"Q\d \d{4}", report)[0]
book = openpyxl.load_workbook("figures.xlsx")
sheet = book.active
names = [cell.value for cell in sheet[1][1:4]]
before = [cell.value for cell in sheet[sheet.max_row][1:4]]
now = [int(re.search(rf"{name} +([\d,]+)", report)[1].replace(",", "")) for name in names]
row = sheet.max_row + 1
sheet.append([quarter, *now, f"=B{row}-C{row}-D{row}"])
book.save("/out/figures.xlsx")

lines = [f"# {report.splitlines()[0]}: {quarter}", ""]
lines += ["| Thousands of dollars | This quarter | Change |", "|---|---|---|"]
for figures in before, now:
    figures.append(figures[0] - figures[1] - figures[2])
for name, old, new in zip([*names, "Operating profit"], before, now):
    lines.append(f"| {name} | {new:,} | {new / old - 1:+.1%} |")
Path("/out/summary.md").write_text("\n".join(lines) + "\n")
"""


def write(path: str, content: str) -> dict[str, object]:
    return {"name": "write_file", "input": {"file_path": path, "content": content}}


def execute(command: str) -> dict[str, object]:
    return {"name": "execute", "input": {"command": command}}


SCRIPT = {
    "first 50 primes": [
        {"calls": [write("/workspace/primes.py", PRIMES)]},
        {"calls": [execute("python3 primes.py | tee /out/primes.txt")]},
        {"expect": "223 227 229", "text": "The 50th prime is 229."},
    ],
    "financial report": [
        {"text": "I will look at both files first.", "calls": [execute(READ)]},
        {"expect": "Revenue", "calls": [write("/workspace/update.py", UPDATE)]},
        {"calls": [execute("python3 update.py && cat /out/summary.md")]},
        {"expect": "| Operating profit |", "text": "The summary and the workbook are in /out."},
    ],
}

if __name__ == "__main__":
    print(json.dumps(SCRIPT))
