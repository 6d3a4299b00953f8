"""Fuel: a count of optional rewrites. A limit on it finds the one rewrite that broke a program."""


class Fuel:
    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit
        self.spent = 0
        self.last_rule = ""  # that of the latest rewrite, if it followed one

    @property
    def is_spent(self) -> bool:
        return self.spent == self.limit

    def spend(self, rule: str = "") -> bool:
        """Ask leave for one rewrite."""
        if self.spent == self.limit:
            return False
        self.spent += 1
        self.last_rule = rule
        return True
