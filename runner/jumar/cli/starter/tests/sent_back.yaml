# A case: the agents' replies are scripted, and git and the commands are real, in a scratch repository.
inputs: {task: Write the answer into answer.txt.}
replies:
  implement:
    - {write: {answer.txt: "41 \n"}, result: {summary: Add the answer}}
    - {write: {answer.txt: "41\n"}, result: {summary: Remove the stray space}}
    - {write: {answer.txt: "42\n"}, result: {summary: Correct the answer}}
  review:
    - {result: {verdict: revise, notes: It is 42.}}
    - {result: {verdict: approve, notes: That is it.}}
expect:
  status: success
  path: [implement, check, implement, check, review, implement, check, review]
