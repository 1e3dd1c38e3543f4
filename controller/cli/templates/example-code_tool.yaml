# yaml-language-server: $schema=../toolsync.schema.json
type: code_tool
name: example_order_status
description: Find an order by its number and say where it is.
language: python
code: |
  return {"status": f"Order {order_id} is on its way."}
parameters:
  - {name: order_id, type: string, description: The order number., required: true}
tests:
  - {name: shipped, input: {order_id: A12}}
environments: [sandbox] # without this line, a manifest applies everywhere
