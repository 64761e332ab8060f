# A cancel in the middle of a task leaves neither its code nor its tests in the result.
inputs: {task: Add a greeting., test: sh tests/greet.sh}
replies:
  clarify: {write: {"{{ artifacts.requirements.path }}": It says hello.}, result: {summary: A greeting}}
  design:
    write: {"{{ artifacts.design.path }}": One file holds it.}
    result: {summary: Add greeting.txt, tasks: [{title: Greet, detail: Say hello.}]}
  write_tests: {write: {tests/greet.sh: grep -q hello greeting.txt}, result: {summary: Test it, should_fail: true}}
  implement: {write: {greeting.txt: hello}, result: {summary: Greet, outcome: done}}
answers:
  approve: [{decision: approve}]
cancel: implement
expect:
  status: cancelled
  path: [baseline, clarify, design, approve]
  files: {greeting.txt: null, tests/greet.sh: null}
