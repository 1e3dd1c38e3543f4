kind: Agent # on a real account it must exist already
name: Example agent
toolRefs: [example_order_status]
promptFile: example.md # without this line, the prompt is left to the console
environments: [sandbox]
