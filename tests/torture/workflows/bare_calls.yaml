# It has no workspace, so an outcome is stored with the fact that follows it.
format: 1
name: bare_calls
outputs: {row: "{{ steps.look.row }}"}
steps:
  look: {call: effect, recovery: restart, result: {row: integer}, next: charge}
  charge: {call: effect, next: throw}
  throw: {call: effect, inputs: {raises: true}, recovery: restart, next: failure, on: {failure: both}}
  both: {parallel: [read, send], join: collect, next: success}
  read: {call: effect, recovery: restart}
  send: {call: effect}
