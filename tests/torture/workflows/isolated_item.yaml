format: 1
name: item
setup: ['sh "$EFFECT" setup "echo ready >> setup.log"']
steps:
  make:
    run: sh "$EFFECT" make 'echo $PART part >> src/parts'
    env: {PART: "{{ item }}"}
    write: ["src/**"]
    recovery: restart
    next: confirm
  confirm: {wait: Go on?, next: success}
