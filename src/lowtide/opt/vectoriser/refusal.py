"""How the vectoriser gives up on a loop."""

from typing import Final

FLOATS_IN_ORDER: Final = "it accumulates floats, which would round differently in another order"
MAY_OVERLAP: Final = "it cannot tell where an access goes, and another may overlap it"
SAME_ADDRESS: Final = "every trip stores to the same address"
NEEDS_THE_TRIP_BEFORE: Final = "each trip needs a value from the one before"
LARGE_SEARCH: Final = "a search takes much code, and the function is large"


class Refusal(Exception):
    """Its message, which goes in a remark, says why the loop is left as it is."""
