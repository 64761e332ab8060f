format: 1
name: conflict
steps:
  edit:
    run: sh "$EFFECT" edit 'echo edited >> src/a.py'
    write: ["src/**"]
    recovery: restart
    next: success
