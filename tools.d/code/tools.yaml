# Code tools, for Kore.ai. Environments on Atoms skip them. Try them with `toolsync test`.
type: code_tool
name: refund_amount
description: Work out the refund for a returned item, in cents.
language: python
codeFile: refund_amount.py
parameters:
  - {name: price, type: number, description: What the item cost in cents., required: true}
  - {name: condition, type: enum, values: [unopened, opened, damaged], default: unopened, description: Its state.}
tests:
  - {name: unopened, input: {price: 2000}, expect: {refund: 2000, fee: 0}}
  - {name: opened, input: {price: 2000, condition: opened}, expect: {refund: 1700, fee: 300}}
---
type: code_tool
name: delivery_window
description: Say how many working days a delivery to an address takes.
language: javascript
parameters:
  - name: address
    type: object
    description: Where the parcel goes.
    required: true
    schema:
      type: object
      properties:
        country: {type: string, description: Two letters.}
        remote: {type: boolean}
      required: [country]
code: |
  const days = (address.country === "IN" ? 2 : 7) + (address.remote ? 3 : 0);
  return { days, text: `${days} working days` };
tests:
  - {name: at home, input: {address: {country: IN}}, expect: {days: 2, text: 2 working days}}
