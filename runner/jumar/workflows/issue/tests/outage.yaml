# GitHub stays down, so no agent is called.
inputs: {issue: "7", test: "true"}
replies:
  read: {result: {number: "", title: "", text: "", outage: "github.com cannot be reached: HTTP 503"}}
expect: {status: failure, reason: HTTP 503}
