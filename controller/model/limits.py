"""The stated limits on input."""

MAX_FILE_BYTES = 8 * 2**20
MAX_KORE_FILE_BYTES = 1_000_000  # the vendor's limit on a file of an import
MAX_MANIFESTS = 20_000
MAX_DEPTH = 64
MAX_NODES = 1_000_000
MAX_FILLED_CHARACTERS = 64 * 2**20
MAX_PROBLEMS = 1_000
