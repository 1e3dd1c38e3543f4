# Client tools: the shop's app carries these out during a call.
type: client_tool
name: show_tracking_map
description: Show the parcel's position on the caller's screen.
expectsResponse: false
llmParameters:
  - {name: order_id, type: text, description: The order number., required: true}
---
type: client_tool
name: ask_for_photo
description: Open the camera, so that the caller can send a photo of a damaged item.
timeoutMs: 45000
fillerPhrases: [Take your time., I am still here.]
