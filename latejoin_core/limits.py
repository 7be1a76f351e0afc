"""The largest inputs that are accepted. Anything larger is refused before memory is spent."""

MAX_RECORDS = 2_000_000
MAX_FEATURES = 4_096
MAX_CLASSES = 256
MAX_SITES = 100
MAX_BUNDLE_BYTES = 2**30

# Features and identifiers together: the width of an Excel sheet.
MAX_COLUMNS = 16_384
# The square of a larger value overflows the 32-bit floats that the networks compute in.
MAX_MAGNITUDE = 1e18
