# No agent is called.
inputs: {task: Add a greeting., test: ./no-such-script}
replies:
  clarify: {error: fatal}
expect: {status: failure, path: [baseline, cannot_test], reason: no-such-script}
