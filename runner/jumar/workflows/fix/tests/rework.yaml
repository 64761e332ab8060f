# The tests send the first round back, and the reviewer the second.
inputs: {task: The answer must be 42., test: grep -q 42 answer.txt}
replies:
  implement:
    - {write: {answer.txt: "41\n"}, result: {summary: Add the answer}}
    - {write: {answer.txt: "420\n"}, result: {summary: Raise the answer}}
    - {write: {answer.txt: "42\n"}, result: {summary: Correct the answer}}
  review:
    - {result: {verdict: revise, notes: It is 420.}}
    - {result: {verdict: approve, notes: It is 42.}}
expect:
  status: success
  path: [baseline, implement, test, implement, test, review, implement, test, review]
