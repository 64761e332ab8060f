format: 1
name: cancel
steps:
  inner: {workflow: cancel_inner.yaml, on: {cancelled: tidy}, next: never}
  never: {run: 'sh "$EFFECT" never', next: success}
  tidy: {run: 'sh "$EFFECT" tidy "echo tidied >> src/tidied"', write: ["src/**"], next: cancelled}
