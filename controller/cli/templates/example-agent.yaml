kind: Agent # it must exist already, unless the environment has createAgents: true
name: Example agent
toolRefs: [example_order_status]
promptFile: example.md # without this line, the prompt is left to the console
environments: [sandbox]
