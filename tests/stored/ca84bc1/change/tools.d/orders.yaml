type: api_call
name: get_order_status
description: Look up an order.
method: GET
url: ${shop_api}/orders/{{order_id}}
timeout: 9000
auth: {type: bearer, token: SHOP_API_TOKEN}
llmParameters:
  - {name: order_id, type: text, description: The order number., required: true}
accept: [parameter-removed, cut-by-comment]
