# A person is asked three times, and no more.
inputs: {task: Add a greeting., test: sh tests/greet.sh}
replies:
  clarify: {write: {"{{ artifacts.requirements.path }}": It says hello.}, result: {summary: A greeting}}
  design:
    write: {"{{ artifacts.design.path }}": One file holds it.}
    result: {summary: Add greeting.txt, tasks: [{title: Greet, detail: Say hello.}]}
  write_tests: {error: fatal}
  implement: {error: fatal}
answers:
  approve: [{decision: approve}]
  stuck: [{decision: implement}, {decision: implement}, {decision: write_tests}]
expect: {status: incomplete, path: [baseline, clarify, design, approve]}
