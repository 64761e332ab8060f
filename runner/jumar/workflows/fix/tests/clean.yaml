# The test command is found and really run.
inputs: {task: The answer must be 42.}
files:
  Makefile: "test:\n\tgrep -qx 42 answer.txt\n"
  answer.txt: "41\n"
replies:
  implement: {write: {answer.txt: "42\n"}, result: {summary: Correct the answer}}
  review: {result: {verdict: approve, notes: It is 42.}}
expect: {status: success, path: [baseline, implement, test, review]}
