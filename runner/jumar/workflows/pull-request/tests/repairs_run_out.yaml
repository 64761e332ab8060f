inputs: {test: "true"}
replies:
  look: {result: {action: repair, detail: "This check failed: lint"}}
  test: {result: {passed: true}}
  repair: {result: {summary: Try again}}
expect: {status: incomplete, reason: Five repairs}
