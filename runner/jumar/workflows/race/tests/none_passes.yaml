inputs: {task: Do what cannot be done., racers: [c], test: "false"}
replies:
  implement: {result: {summary: Try again}}
expect: {status: incomplete, path: [baseline, tries, none_passed]}
