kind: Template
name: shop_api
type: api_call
method: POST
auth: {type: bearer, token: SHOP_API_TOKEN}
