"""The code of every warning, by which `failOn`, `accept` and `--accept` name it."""

# A change with one of these can break a live agent. They are what `failOn: true` means.
BREAKING_CODES = frozenset(
    {
        "enum-value-removed",
        "parameter-newly-required",
        "parameter-removed",
        "parameter-retyped",
        "prompt-names-removed-tool",
        "response-variable-removed",
        "stale-signature",
    }
)

WARNING_CODES = BREAKING_CODES | {
    # Of a plan
    "duplicate-name",
    "inline-tool-hides-library-tool",
    "likely-rename",
    "not-carried-over",
    "old-name-reused",
    "platform-warning",
    "prompt-never-names-tool",
    "relies-on-v1",
    "secret-to-new-host",
    "unused-secret",
    # Of a file
    "broken-json",
    "capitals-in-name",
    "cut-by-comment",
    "deprecated-operation",
    "empty-body",
    "empty-file",
    "field-without-effect",
    "incomplete-request",
    "invisible-character",
    "literal-credential",
    "misspelt-key",
    "misspelt-placeholder",
    "placeholder-type",
    "undefined-variable",
    "unused-parameter",
    "zeros-dropped",
}
