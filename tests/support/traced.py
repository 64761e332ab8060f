"""One Delivery with a retry, a Gate, a parallel step, a sub-workflow and a resume, and the tree that it should give."""

WORKFLOW = """
setup: ["true"]
steps:
  work: {role: engineer, prompt: SECRET PROMPT, gates: ["true"], next: panel}
  panel: {parallel: [look, inner], join: collect, next: success}
  look: {run: 'printf %s "$TRACEPARENT"'}
  inner: {workflow: inner.yaml}
"""
REPLIES = "work: [{error: retryable}, {write: {src/b: b}, result: {summary: SECRET RESULT}}]"
FILES = {"inner.yaml": "steps: {ok: {wait: Ship, next: success}}"}
TREE = """\
invoke_workflow workflow
  publish
  setup
  step panel
    attempt panel
      save panel
      step inner
        attempt inner
          invoke_workflow inner
            step ok
              attempt ok
      step look
        attempt look
  step work
    attempt work
      gate work
      invoke_agent engineer
      save work
    attempt work!
      invoke_agent engineer!
"""


def is_mark(name):
    return name.startswith(("started ", "asked "))


def tree(spans, parent=None, depth=0):
    """`spans` are (id, parent's id, name, failed). Those that only mark a moment are left out."""
    spans = [span for span in spans if not is_mark(span[2])]
    children = sorted((name + "!" * failed, own) for own, above, name, failed in spans if above == parent)
    return "".join(f"{'  ' * depth}{name}\n{tree(spans, own, depth + 1)}" for name, own in children)
