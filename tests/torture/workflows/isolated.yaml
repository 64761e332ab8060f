format: 1
name: isolated
roles:
  writer: {prompt: Write., write: ["src/**"]}
outputs: {racer: "{{ changes.racer.diff }}", patch: "{{ changes.patch.diff }}", loser: "{{ changes.loser.diff }}"}
steps:
  tries: {parallel: [racer, patch, loser], isolate: true, max_concurrency: 2, join: collect, next: success}
  racer: {role: writer, prompt: Solve it., ask: true}
  patch: {run: 'sh "$EFFECT" patch "echo patched >> src/patched"', write: ["src/**"]}
  loser:
    run: sh "$EFFECT" loser "echo lost the race >> src/lost"
    write: ["src/**"]
    recovery: restart
    gates: [exit 1]
    required: false
