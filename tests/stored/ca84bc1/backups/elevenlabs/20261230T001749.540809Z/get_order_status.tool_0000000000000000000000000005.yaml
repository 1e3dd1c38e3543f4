# A backup by toolsync, with real values. `toolsync restore NAME` puts it back without its credentials.
type: webhook
name: get_order_status
description: Look up an order.
api_schema:
  url: https://shop.example.com/v1/orders/{order_id}
  method: GET
  request_headers:
    Authorization:
      secret: SHOP_API_TOKEN__BEARER
  path_params_schema:
    order_id:
      type: string
      description: The order number.
  query_params_schema:
    properties:
      locale:
        type: string
        description: The caller's language.
        enum: [en, fr]
response_timeout_secs: 8
large_result_handling:
  enabled: true
