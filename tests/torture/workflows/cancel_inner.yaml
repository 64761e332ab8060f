format: 1
name: inner
steps:
  early: {run: 'sh "$EFFECT" early "echo early work >> src/early"', write: ["src/**"], recovery: restart, next: hang}
  hang:
    run: sh "$EFFECT" hang 'echo half done >> src/half; $DAEMON; touch "$TORTURE/hanging"; sleep 600'
    write: ["src/**"]
    recovery: restart
    on: {cancelled: release}
    next: success
  release: {run: 'sh "$EFFECT" release', recovery: restart, next: cancelled}
