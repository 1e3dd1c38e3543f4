extends: shop_api
name: get_order_status
description: Find an order by its number, and say where it is and when it should arrive.
method: GET
url: ${shop_api}/orders/{{order_id}}
llmParameters:
  - {name: order_id, type: text, description: The order number., required: true}
responseVariables:
  - {variableName: orderStatus, jsonPath: $.data.status}
  - {variableName: deliveryDate, jsonPath: $.data.delivery.date}
