format: 1
name: inner
steps:
  probe: {run: 'sh "$EFFECT" probe', recovery: restart, next: confirm}
  confirm: {wait: Go on?, next: success}
