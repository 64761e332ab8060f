# An empty choice is sent back to the planner. Left to `select`, it would fail the run.
type: array
minItems: 1
items: {type: string, enum: [correctness, security, tests, performance, design]}
