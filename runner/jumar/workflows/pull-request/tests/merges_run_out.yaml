inputs: {test: "true"}
replies:
  look: {result: {action: merge, commit: main}}
  test: {result: {passed: true}}
expect: {status: incomplete, reason: Ten merges}
