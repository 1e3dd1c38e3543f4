version: 1
defaultEnvironment: sandbox
environments:
  sandbox:
    sandbox: true # the embedded stand-in: no key, state under .toolsync/
    prune: true
    createAgents: true
    vars:
      shop_api: https://staging.shop.example.com/v1
  production:
    target: atoms
    apiKeyEnv: SMALLEST_API_KEY
    prune: false # tools that are not declared here are left alone
    vars:
      shop_api: https://api.shop.example.com/v1
  kore-sandbox:
    target: kore # takes the code tools, and skips the rest
    sandbox: true
    prune: true
    vars:
      shop_api: https://staging.shop.example.com/v1
