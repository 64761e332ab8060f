# An edit of the Behaviour sends the design back to the architect. An edit of the Goal does not.
inputs: {task: Add a greeting., test: sh tests/greet.sh}
replies:
  clarify:
    write:
      "{{ artifacts.requirements.path }}": |
        ## Goal
        Be kind.
        ## Behaviour
        Say hello.
        ## Out of scope
        ## Decisions and assumptions
    result: {summary: A greeting}
  design:
    write: {"{{ artifacts.design.path }}": One file holds it.}
    result: {summary: Add greeting.txt, tasks: [{title: Greet, detail: Say hello.}]}
  write_tests: {result: {summary: Test it, should_fail: false}}
edits:
  approve:
    - requirements: |
        ## Goal
        Be kind.
        ## Behaviour
        Say bonjour.
        ## Out of scope
        ## Decisions and assumptions
    - requirements: |
        ## Goal
        Be kind to our French users.
        ## Behaviour
        Say bonjour.
        ## Out of scope
        ## Decisions and assumptions
answers:
  approve: [{decision: approve}, {decision: approve}]
cancel: write_tests
expect:
  status: cancelled
  path: [baseline, clarify, design, approve, build, design, approve]
