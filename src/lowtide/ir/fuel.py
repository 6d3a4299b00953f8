"""Fuel: a count of optional rewrites. A limit on it finds the one rewrite that broke a program."""


class Fuel:
    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit
        self.spent = 0

    @property
    def is_spent(self) -> bool:
        return self.spent == self.limit

    def spend(self) -> bool:
        """Ask leave for one rewrite."""
        if self.spent == self.limit:
            return False
        self.spent += 1
        return True
