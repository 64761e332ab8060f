# The test command is there, but not the program that it calls. The engineer is never called.
inputs: {task: Fix a typo.}
files: {Makefile: "test:\n\tno-such-runner --all\n"}
replies:
  implement: {result: {summary: Fix the typo}}
expect: {status: failure, path: [baseline, cannot_test], reason: no-such-runner}
