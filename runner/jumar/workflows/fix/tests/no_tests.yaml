# It fails before the engineer is called.
inputs: {task: Fix a typo.}
files: {README.md: Helo}
replies:
  implement: {result: {summary: Fix the typo}}
expect: {status: failure, path: [], reason: No test command was found}
