inputs: {task: The answer must be 42., racers: [a], test: "true"}
replies:
  implement: {write: {answer.txt: "41\n"}, result: {summary: Add the answer}}
  judge: {result: {winner: a, safe: false, notes: It is 41.}}
expect: {status: incomplete, reason: It is 41.}
