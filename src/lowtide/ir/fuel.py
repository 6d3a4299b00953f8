"""Count optional rewrites. A limit on this fuel finds the one rewrite that broke a program."""


class Fuel:
    """The number of optional rewrites that a compile has made, and may make."""

    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit
        self.spent = 0
        self.last_rule = ""  # that of the latest rewrite, if it followed one

    @property
    def is_spent(self) -> bool:
        return self.spent == self.limit

    def spend(self, rule: str = "") -> bool:
        """Use one unit for a rewrite, and say whether there was one left."""
        if self.spent == self.limit:
            return False
        self.spent += 1
        self.last_rule = rule
        return True
