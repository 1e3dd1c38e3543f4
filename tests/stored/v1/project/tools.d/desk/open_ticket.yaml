type: api_call
name: open_ticket
description: Open a ticket for a problem that cannot be solved during the call.
method: POST
url: ${shop_api}/tickets
auth: {type: bearer, token: SHOP_API_TOKEN}
requestBody:
  summary: "{{summary}}"
  call: "{{call_id}}"
llmParameters:
  - {name: summary, type: text, description: The problem in one sentence., required: true}
responseVariables:
  - {variableName: ticketNumber, jsonPath: $.data.number}
