# No engineer is called.
inputs: {task: Fix a typo.}
files: {Makefile: "test:\n\tno-such-runner --all\n"}
expect: {status: failure, path: [baseline, cannot_test], reason: no-such-runner}
