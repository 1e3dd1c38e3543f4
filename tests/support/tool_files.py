"""Kore.ai tool files: one as toolsync writes it, and one as it might come back."""

ADD_TAX = """\
TOOLS:
  add_tax(net: number, region?: string, rate: number = 20) -> object
    description: "Add \\"sales tax\\" to a net amount."
    type: sandbox
    runtime: "javascript"
    timeout: 5000
    memory_mb: 128
    params:
      net:
        description: "Amount before tax."
    code: |
      const gross = $net * 1.2;

        return { gross };"""
UNTIDY = """\
TOOLS:\r
  find(ids: string[], when: {day: date, at?: string}, note: string = "a, b)") -> {found: {id: string}[]}\r
    type: sandbox\r
    side_effects: false\r
    auth_profile: crm_login\r
    runtime: python\r
    hints:\r
      cacheable: true\r
      tags:\r
        - slow\r
    notes: |\r
      code: not this\r
    parameters:\r
      ids:\r
        hidden: true\r
    code: |\r
      return 1\r
\r
"""
