format: 1
name: commands
files: [count.sh]
setup: ['sh "$EFFECT" setup "echo ready > setup.log"']
steps:
  build:
    # Appending shows in the tree if a repeat was not rolled back. The daemon leaves the step's session.
    run: sh "$EFFECT" build 'echo built >> src/built; $DAEMON; sh "$JUMAR_PACKAGE/count.sh"'
    write: ["src/**"]
    recovery: restart
    max_visits: 2
    next: {passed: {true: deploy, false: build}}
  deploy:
    run: sh "$EFFECT" deploy 'echo deployed >> src/deployed'
    write: ["src/**"]
    gates: ['sh "$EFFECT" deploy.gate']
    next: announce
  announce: {run: 'sh "$EFFECT" announce', recovery: continue, next: success}
