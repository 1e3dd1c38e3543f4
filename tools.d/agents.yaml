kind: Agent
name: Support line
toolRefs: [get_order_status, show_tracking_map, open_ticket]
promptFile: support.md
---
kind: Agent
name: Returns desk
toolRefs: [get_order_status, start_return, ask_for_photo]
