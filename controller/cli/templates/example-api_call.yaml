# yaml-language-server: $schema=../toolsync.schema.json
type: api_call
name: example_order_status
description: Find an order by its number and say where it is.
method: GET
url: https://api.example.com/orders/{{order_id}}
llmParameters:
  - {name: order_id, type: text, description: The order number., required: true}
responseVariables:
  - {variableName: orderStatus, jsonPath: $.data.status}
environments: [sandbox] # without this line, a manifest applies everywhere
