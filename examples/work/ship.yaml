format: 1
name: ship
steps:
  note: {run: "echo 'Login works on Safari' > NEWS", write: [NEWS], next: success}
