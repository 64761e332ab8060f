format: 1
name: edits
steps:
  adopt: {wait: Good?, next: discard}
  discard: {wait: Still good?, next: success}
