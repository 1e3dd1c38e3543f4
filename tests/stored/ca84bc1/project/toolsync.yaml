version: 1
vars:
  shop_api: https://shop.example.com/v1
environments:
  fail-on-true:
    sandbox: true
    failOn: true
  fail-on-list:
    sandbox: true
    failOn: [parameter-removed, broken-json]
  fail-on-false:
    sandbox: true
    failOn: false
  fail-on-unset:
    sandbox: true
  elevenlabs:
    target: elevenlabs
    sandbox: true
    failOn: true
