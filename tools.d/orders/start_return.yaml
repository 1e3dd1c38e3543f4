extends: shop_api
name: start_return
description: Start the return of a delivered order. Confirm the order and the reason with the caller first.
url: ${shop_api}/orders/{{order_id}}/returns
timeout: 8000
headers: {Content-Type: application/json}
requestBody: {reason: "{{reason}}", caller: "{{user_number}}"}
llmParameters:
  - {name: order_id, type: text, description: The order number., required: true}
  - name: reason
    type: enum
    values: [damaged, wrong_item, changed_mind]
    description: Why the order comes back.
    required: true
responseVariables:
  - {variableName: returnCode, jsonPath: $.data.code}
