# Tests that pass too early, tests that are disputed, and a person's advice each time that the rounds run out.
inputs: {task: Add a greeting., test: sh tests/greet.sh}
replies:
  clarify: {write: {"{{ artifacts.requirements.path }}": It says hello.}, result: {summary: A greeting}}
  design:
    write: {"{{ artifacts.design.path }}": One file holds it.}
    result: {summary: Add greeting.txt, tasks: [{title: Greet, detail: Say hello.}]}
  write_tests:
    - &tests {result: {summary: Test it, should_fail: true}}
    - *tests
    - *tests
    - {result: {summary: They stand, should_fail: false}}
  red:
    - {result: {passed: true}}
    - {result: {passed: false}}
    - {result: {passed: true}}
  implement:
    - {result: {summary: The test is wrong, outcome: tests_wrong}}
    - {result: {summary: Greet, outcome: done}}
  green:
    - &fails {result: {passed: false}}
    - *fails
    - *fails
    - *fails
    - {result: {passed: true}}
  review: {result: {notes: It greets., tasks: []}}
answers:
  approve: [{decision: approve}]
  stuck: [{decision: write_tests}, {decision: implement, notes: Mind the capital H.}]
expect: {status: success, path: [baseline, clarify, design, approve, build, review]}
