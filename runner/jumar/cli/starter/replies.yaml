# What the agents say in a dry run, which costs nothing. Each step has one reply for each attempt; the last repeats.
implement:
  - write: {HELLO.md: "Hello from a dry run of Jumar.\n"}
    sleep: 1s
    result: {summary: Add HELLO.md}
review:
  - result: {verdict: approve, notes: It does the task.}
