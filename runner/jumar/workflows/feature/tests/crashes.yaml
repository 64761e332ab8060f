# Jumar is killed while the engineer works, and again during a test run. Nobody is asked, and nothing is lost.
inputs: {task: Add a greeting., test: sh tests/greet.sh}
replies:
  clarify: {write: {"{{ artifacts.requirements.path }}": It says hello.}, result: {summary: A greeting}}
  design:
    write: {"{{ artifacts.design.path }}": One file holds it.}
    result: {summary: Add greeting.txt, tasks: [{title: Greet, detail: Say hello.}]}
  write_tests: {write: {tests/greet.sh: grep -q hello greeting.txt}, result: {summary: Test it, should_fail: true}}
  implement: {write: {greeting.txt: hello}, result: {summary: Greet, outcome: done}}
  review: {result: {notes: It greets., tasks: []}}
answers:
  approve: [{decision: approve}]
crash: [implement, green]
expect:
  status: success
  path: [baseline, clarify, design, approve, build, review]
  files: {greeting.txt: hello, tests/greet.sh: grep -q hello greeting.txt}
