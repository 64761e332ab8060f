format: 1
name: builds
setup: ['mkdir -p dist && cp src/*.py dist']
roles:
  writer: {prompt: Write., write: ["src/**"]}
steps:
  generate: {run: 'mkdir -p gen; echo made > gen/a.py', recovery: restart, next: rename}
  rename: {role: writer, prompt: Rename it., attempts: 3, next: test}
  # Its output is part of the result, so stale or torn build output shows.
  test: {run: 'sh "$EFFECT" test "grep -r . dist; test -e gen || echo none"', recovery: restart, next: pack}
  pack: {run: 'sh "$EFFECT" pack "grep -r . dist gen"', recovery: restart, next: success}
