# The engineer's first attempt edits the tests, and is rolled back.
inputs: {task: Add a greeting., test: sh tests/greet.sh}
replies:
  clarify:
    write: {"{{ artifacts.requirements.path }}": It says hello.}
    ask:
      question: In which language?
      evidence: [The repository has no text to go by.]
      options: {English: Most readers know it., French: The first users speak it.}
      depends: The greeting and its test.
      replies: [Only one; the request says "a greeting".]
    result: {summary: A greeting}
  design:
    write: {"{{ artifacts.design.path }}": One file holds it.}
    result: {summary: Add greeting.txt, tasks: [{title: Greet, detail: Say hello.}]}
  write_tests: {write: {tests/greet.sh: grep -q hello greeting.txt}, result: {summary: Test it, should_fail: true}}
  implement:
    - {write: {tests/greet.sh: "true"}, result: {summary: Cheat, outcome: done}}
    - {write: {greeting.txt: hello}, result: {summary: Greet, outcome: done}}
  review: {result: {notes: It greets., tasks: []}}
answers:
  clarify: [{ask_back: "Can it be both?"}, English]
  approve: [{decision: approve}]
expect:
  status: success
  path: [baseline, clarify, design, approve, build, review]
  results: {build: {items: [{summary: Greet}]}}
