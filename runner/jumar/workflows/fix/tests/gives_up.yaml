inputs: {task: Do what cannot be done., test: "false"}
replies:
  implement: {result: {summary: Try again}}
expect:
  status: incomplete
  path: [baseline, implement, test, implement, test, implement, test, implement, test, implement, test]
