format: 1
name: in_place
roles:
  writer: {prompt: Write., write: ["src/**"]}
steps:
  stray: {role: writer, prompt: Write it., next: commit}
  commit:
    run: sh "$EFFECT" commit 'echo more >> src/a.py; git commit -qm Unasked src/a.py'
    write: ["src/**"]
    recovery: restart
    next: success
