inputs: {test: "true"}
replies:
  look: [{result: {passed: false, output: HTTP 401}}, {result: {passed: false}}, {result: {action: push}}]
  push: {result: {passed: false, output: HTTP 403}}
answers:
  stuck: [{decision: retry}, {decision: stop}]
expect: {status: incomplete, reason: You stopped it}
