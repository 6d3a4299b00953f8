"""The version, which the package's metadata also reads."""

VERSION = "0.1.0"
PRODUCER = f"lowtide {VERSION}"
