type: api_call
name: get_order_status
description: Look up an order.
method: GET
url: ${shop_api}/orders/{{order_id}}
timeout: 8000
auth: {type: bearer, token: SHOP_API_TOKEN}
queryParams:
  - {key: locale, value: "{{locale}}"}
llmParameters:
  - {name: order_id, type: text, description: The order number., required: true}
  - {name: locale, type: enum, description: The caller's language., values: [en, fr]}
