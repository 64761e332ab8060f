format: 1
name: agents
roles:
  writer: {prompt: Write., write: ["src/**"]}
steps:
  draft:
    role: writer
    prompt: Draft it.
    ask: true
    attempts: 4
    gates: ['sh "$EFFECT" draft.gate "grep -q good src/draft"']
    next: redo
  redo: {role: writer, prompt: Redo it., recovery: restart, commit: false, next: careful}
  careful:
    role: writer
    prompt: Take care.
    recovery: intervene
    gates: ['sh "$EFFECT" careful.gate']
    next: success
