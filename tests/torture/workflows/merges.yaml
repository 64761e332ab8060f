format: 1
name: merges
steps:
  tries: {parallel: [upper, lower], isolate: true, join: collect, next: take}
  upper: {run: 'sh "$EFFECT" upper "echo upper | tee src/a.py src/upper"', write: ["src/**"], recovery: restart}
  lower: {run: 'sh "$EFFECT" lower "echo lower | tee src/a.py src/lower"', write: ["src/**"], recovery: restart}
  take: {merge: tries, next: {clean: {true: failure, false: resolve}}}
  resolve:
    run: sh "$EFFECT" resolve 'sed -i "/^[<=>]/d" src/a.py'
    write: ["src/**"]
    recovery: restart
    next: success
