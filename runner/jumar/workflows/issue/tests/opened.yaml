# Replies stand in for the commands that talk to GitHub.
inputs: {issue: "7", test: grep -qx 42 answer.txt}
replies:
  read: {result: {number: "7", title: The answer is wrong, text: It must be 42.}}
  implement: {write: {answer.txt: "42\n"}, result: {summary: Add the answer}}
  review: {result: {verdict: approve, notes: It is 42.}}
  look:
    - {result: {action: ask, detail: "Push?"}}
    - {result: {action: push}}
    - {result: {action: done, url: "https://example.com/pull/8"}}
  push: {result: {done: true}}
answers:
  approve: [{approved: true}]
expect: {status: success, path: [read, fix, pull_request], outputs: {url: "https://example.com/pull/8"}}
