# Two tasks change one line. Once that is resolved the tests fail, so a third task follows.
inputs: {task: Greet and part., test: "true"}
files: {words.txt: "none\n"}
replies:
  clarify: {write: {"{{ artifacts.requirements.path }}": It says both words.}, result: {summary: Two words}}
  design:
    write: {"{{ artifacts.design.path }}": One file holds them.}
    result:
      summary: Fill words.txt
      tasks: [{title: Hi, detail: Say hi., stage: 1}, {title: Bye, detail: Say bye., stage: 1}]
  write_tests: {result: {summary: No test is needed, should_fail: false}}
  implement:
    - {write: {words.txt: "hi\n"}, result: {summary: Say hi, outcome: done}}
    - {write: {words.txt: "bye\n"}, result: {summary: Say bye, outcome: done}}
    - {result: {summary: Nothing is broken, outcome: done}}
  resolve: {write: {words.txt: "hi\nbye\n"}, result: {summary: Say both}}
  test_all: {result: {passed: false}}
  review: {result: {notes: It says both., tasks: []}}
answers:
  approve: [{decision: approve}]
expect: {status: success, files: {words.txt: "hi\nbye\n"}}
