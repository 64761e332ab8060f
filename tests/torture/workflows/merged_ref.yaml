format: 1
name: merged-ref
steps:
  edit: {run: 'sh "$EFFECT" edit "echo edited >> src/a.py"', write: ["src/**"], recovery: restart, next: sync}
  sync: {merge: {ref: upstream}, gates: ['sh "$EFFECT" sync.gate "test -f src/upstream"'], next: success}
