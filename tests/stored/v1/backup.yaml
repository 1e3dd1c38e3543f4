# A backup by toolsync, with real values. To restore it, take out any credential and copy it to tools.d/.
type: api_call
name: start_return
description: Start the return of a delivered order. Confirm the order and the reason with the caller first.
method: POST
url: https://staging.shop.example.com/v1/orders/{{order_id}}/returns
timeout: 9000
auth:
  type: bearer
  token: SHOP_API_TOKEN_V1
headers:
  Content-Type: application/json
requestBody: '{"reason": "{{reason}}", "caller": "{{user_number}}"}'
llmParameters:
  - name: order_id
    type: text
    description: The order number.
    required: true
  - name: reason
    type: enum
    description: Why the order comes back.
    values: [damaged, wrong_item, changed_mind]
    required: true
responseVariables:
  - variableName: returnCode
    jsonPath: $.data.code
extra:
  schemaVersion: 1
