draft:
  - {write: {src/draft: "lost\n"}, error: retryable}
  - {write: {README.md: "out of scope\n"}, result: {summary: strayed}}
  - {write: {src/draft: "refused by the gate\n"}, result: {summary: poor}}
  - {write: {src/draft: "good\n", src/deep/er: "deep\n"}, ask: Which port?, result: {summary: drafted}}
redo: [{write: {src/redo: "redone\n"}, delete: [src/a.py], result: {summary: redone}}]
careful: [{write: {src/careful: "careful\n"}, result: {summary: done}}]
plan: [{write: {"{{ artifacts.plan.path }}": the plan, src/notes: "notes\n"}, ask: How deep?, result: {summary: planned}}]
opinion: [{ask: How strict?, result: {summary: fine}}]
divide: [{result: {parts: [bad, good]}}]
stray:
  - {write: {README.md: "out of scope\n", src/a.py: "clobbered\n"}, result: {summary: strayed}}
  - {write: {src/new: "new\n"}, result: {summary: wrote}}
night:
  - {write: {src/night: "in scope\n", README.md: "out of scope\n"}, result: {summary: strayed}}
  - {write: {src/night: "in scope\n", src/dawn: "dawn\n"}, outage: 1s, limit: 4h, result: {summary: outlasted}}
week: [{write: {src/week: "week\n"}, limit: 100h, result: {summary: resumed}}]
racer: [{write: {src/raced: "raced\n"}, ask: How fast?, result: {summary: raced}}]
rename:
  - {write: {README.md: "out of scope\n", dist/lost.py: "lost\n", gen/lost.py: "lost\n"}, result: {summary: strayed}}
  - {write: {src/b.py: "renamed\n"}, delete: [src/a.py], result: {summary: renamed}}
