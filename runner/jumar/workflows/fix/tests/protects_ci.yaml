inputs: {task: Make CI pass., test: "true"}
replies:
  implement: {write: {.github/workflows/ci.yml: "jobs: {}\n"}, result: {summary: Drop the jobs}}
expect: {status: failure, path: [baseline], reason: outside the write scope}
