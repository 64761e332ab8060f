# Two tasks merge cleanly, and the next stage builds on both.
inputs: {task: Greet and part., test: "true"}
replies:
  clarify: {write: {"{{ artifacts.requirements.path }}": It says three words.}, result: {summary: Three words}}
  design:
    write: {"{{ artifacts.design.path }}": One file each.}
    result:
      summary: Add three files
      tasks:
        - {title: Hi, detail: Say hi., stage: 1}
        - {title: Bye, detail: Say bye., stage: 1}
        - {title: List, detail: List both., stage: 2}
  write_tests: {result: {summary: No test is needed, should_fail: false}}
  implement:
    - {write: {hi.txt: hi}, result: {summary: Say a word, outcome: done}}
    - {write: {bye.txt: bye}, result: {summary: Say a word, outcome: done}}
    - {write: {list.txt: hi bye}, result: {summary: List them, outcome: done}}
  review: {result: {notes: It says all., tasks: []}}
answers:
  approve: [{decision: approve}]
expect:
  status: success
  results: {build: {items: [{summary: "Say a word\n\nSay a word"}, {summary: List them}]}}
  files: {hi.txt: hi, bye.txt: bye, list.txt: hi bye}
