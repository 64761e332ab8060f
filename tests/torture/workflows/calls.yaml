format: 1
name: calls
steps:
  # Appending shows in the tree if a repeat was not rolled back.
  note: {call: effect, inputs: {file: src/noted}, write: ["src/**"], recovery: restart, result: {row: integer}, next: charge}
  charge:
    call: effect
    inputs: {file: src/charged}
    write: ["src/**"]
    gates: ['sh "$EFFECT" charge.gate']
    next: success
