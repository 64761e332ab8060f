format: 1
name: order
inputs: {item: string}
outputs: {row: "{{ steps.save.row }}"}
steps:
  approve: {wait: "Ship {{ inputs.item }}?", next: {approved: {true: save, false: cancelled}}}
  save: {call: record, inputs: {item: "{{ inputs.item }}"}, result: {row: integer}, recovery: restart, next: ship}
  ship: {run: 'echo "Shipping for $SHOP with $SHOP_KEY"', secrets: [SHOP_KEY], next: success}
