kind: Agent
name: Support line
toolRefs: [get_order_status, show_tracking_map, open_ticket]
promptFile: support.md
atoms: # the vendor's own settings; those that are left out stay as they are
  firstMessage: Hello, how can I help?
  slmModel: gpt-4.1
  tools: [{type: end_call, name: end_call, description: End the call.}]
---
kind: Agent
name: Returns desk
toolRefs: [get_order_status, start_return, ask_for_photo]
prompt: |
  You take returns for an online shop. Find the order with get_order_status, and then call start_return.
  If the item is damaged and the caller is in the app, call ask_for_photo.
