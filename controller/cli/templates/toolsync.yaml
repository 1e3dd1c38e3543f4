version: 1
defaultEnvironment: sandbox
environments:
  sandbox:
    sandbox: true # the embedded stand-in: no key, state under .toolsync/
    prune: true
  production:
    target: atoms
    apiKeyEnv: SMALLEST_API_KEY
    rateLimit: 10 # requests a second: 10 on the free plan, 100 on Pro
    prune: false # true, or patterns such as ["orders_*"], deletes tools that are not declared
    failOn: true # a change that can break a live agent is blocked until you accept its warning
