inputs: {task: Add a greeting., test: sh tests/greet.sh}
replies:
  clarify: {write: {"{{ artifacts.requirements.path }}": It says hello.}, result: {summary: A greeting}}
  design:
    write: {"{{ artifacts.design.path }}": One file holds it.}
    result: {summary: Add greeting.txt, tasks: [{title: Greet, detail: Say hello.}]}
answers:
  approve:
    - {decision: clarify, notes: It must be in French.}
    - &again {decision: redesign, notes: Make it simpler.}
    - *again
    - *again
    - *again
expect:
  status: incomplete
  path: [baseline, clarify, design, approve, clarify, design, approve, design, approve, design, approve, design, approve]
