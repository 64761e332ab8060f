# In all these cases, replies stand in for the commands that talk to GitHub.
inputs: {title: Say 42, test: grep -qx 42 answer.txt}
files: {answer.txt: "42\n"}
replies:
  look:
    - {result: {action: merge, commit: main}}
    - {result: {action: ask, detail: "Push?"}}
    - {result: {action: push}}
    - {result: {action: wait}}
    - {result: {action: repair, detail: "This check failed: lint"}}
    - {result: {action: done, url: "https://example.com/pull/8"}}
  sync: {result: {clean: false, conflicts: [answer.txt]}}
  resolve: {result: {summary: Merge main}}
  push: {result: {done: true}}
  repair:
    - {write: {answer.txt: "41\n"}, result: {summary: Lower the answer}}
    - {write: {answer.txt: "42\n"}, result: {summary: Put the answer back}}
answers:
  approve: [{approved: true}]
expect:
  status: success
  path: [find_tests, look, sync, resolve, test, look, approve, look, push, pause, look, pause, look, repair, test, repair, test, look]
  outputs: {url: "https://example.com/pull/8"}
