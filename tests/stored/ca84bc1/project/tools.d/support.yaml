kind: Secret
name: SHOP_API_TOKEN
---
type: client_tool
name: show_map
description: Show where the parcel is.
---
kind: Agent
name: Support line
toolRefs: [get_order_status, show_map]
promptFile: support.md
