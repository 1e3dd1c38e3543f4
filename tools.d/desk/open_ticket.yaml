extends: shop_api
name: open_ticket
description: Open a ticket for a problem that cannot be solved during the call.
url: ${shop_api}/tickets
requestBody: {summary: "{{summary}}", call: "{{call_id}}"}
llmParameters:
  - {name: summary, type: text, description: The problem in one sentence., required: true}
responseVariables:
  - {variableName: ticketNumber, jsonPath: $.data.number}
overrides: {production: {timeout: 10000}}
