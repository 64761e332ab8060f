# No agent is called.
inputs: {issue: "7", test: "true"}
expect: {status: failure, path: []}
