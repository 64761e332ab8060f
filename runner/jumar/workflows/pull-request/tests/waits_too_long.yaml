inputs: {test: "true"}
replies:
  look: {result: {action: wait}}
expect: {status: incomplete, reason: waited too long}
