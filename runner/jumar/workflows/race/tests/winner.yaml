# The judge first names an engineer that did not take part, and is asked again.
inputs: {task: The answer must be 42., racers: [a, b], test: grep -qx 42 answer.txt}
replies:
  implement: {write: {answer.txt: "42\n"}, result: {summary: Add the answer}}
  judge:
    - {result: {winner: c, safe: true, notes: It is the last.}}
    - {result: {winner: b, safe: true, notes: They are the same.}}
expect: {status: success, path: [baseline, tries, judge, take], outputs: {winner: b}, files: {answer.txt: "42\n"}}
