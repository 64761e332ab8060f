# The review is never content, so the loop ends at max_visits.
replies:
  implement: {write: {answer.txt: "41\n"}, result: {summary: Add the answer}}
  review: {result: {verdict: revise, notes: It is 42.}}
expect: {status: incomplete}
