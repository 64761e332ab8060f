# The reviewer is never content, and the person overrules it.
inputs: {task: Add a greeting., test: sh tests/greet.sh}
replies:
  clarify: {write: {"{{ artifacts.requirements.path }}": It says hello.}, result: {summary: A greeting}}
  design:
    write: {"{{ artifacts.design.path }}": One file holds it.}
    result: {summary: Add greeting.txt, tasks: [{title: Greet, detail: Say hello.}]}
  write_tests: {result: {summary: No test can fail, should_fail: false}}
  implement: {result: {summary: Greet, outcome: done}}
  green: {result: {passed: true}}
  review: {result: {notes: It is curt., tasks: [{title: Be polite, detail: Add a please.}]}}
answers:
  approve: [{decision: approve}]
  escalate: [{decision: accept}]
expect:
  status: success
  path: [baseline, clarify, design, approve, build, review, repair, review, repair, review, escalate]
