inputs: {test: "true"}
replies:
  look: {result: {action: stop, detail: It was closed.}}
expect: {status: incomplete, reason: It was closed.}
