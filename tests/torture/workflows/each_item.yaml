format: 1
name: item
inputs: {part: string}
outputs: {part: "{{ inputs.part }}"}
steps:
  make:
    run: sh "$EFFECT" make 'echo $PART part >> src/parts'
    env: {PART: "{{ inputs.part }}"}
    write: ["src/**"]
    recovery: restart
    next: {"inputs.part == 'bad'": {true: failure, false: success}}
