"""Find what each closure captures. Linear in the program and in the lists that it finds."""

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.syntax import Atom, Expression, Lambda, Variable


def free_variables(top: Lambda) -> dict[Lambda, list[Variable]]:
    """Find the free local variables of a closure and of each that it makes, in the order that they are met."""
    scans = [_Scan(top)]
    for scan in scans:
        scans += map(_Scan, scan.closures)
    free: dict[Lambda, list[Variable]] = {}
    for scan in reversed(scans):
        used = scan.used + [variable for closure in scan.closures for variable in free[closure]]
        free[scan.closure] = [
            atom for atom in dict.fromkeys(x for x in used if isinstance(x, Variable)) if scan.captures(atom)
        ]
    return free


class _Scan:
    """What one closure's own code uses and binds. That code includes its join points."""

    def __init__(self, closure: Lambda) -> None:
        self.closure = closure
        self.closures: list[Lambda] = []
        self.used: list[Atom] = []
        self._bound = set(closure.parameters)
        pending = [closure.body]
        for expression in pending:
            pending += self._visit(expression)

    def captures(self, variable: Variable) -> bool:
        return bool(variable.shape) and not variable.symbol and variable not in self._bound

    def _visit(self, expression: Expression) -> list[Expression]:
        """Note what an expression uses and binds, and give its parts that are still to visit."""
        if isinstance(expression, s.Case):
            self._bound.update([expression.binder], *(alternative.fields for alternative in expression.alternatives))
            return [expression.scrutinee, *(alternative.body for alternative in expression.alternatives)]
        if isinstance(expression, s.Join):
            for variable, point in expression.bindings:
                self._bound.update([variable], point.parameters)
            return [*(point.body for _, point in expression.bindings), expression.body]
        if isinstance(expression, s.Let):
            self._bound.update(variable for variable, _ in expression.bindings)
            self.closures += [made for _, made in expression.bindings if isinstance(made, Lambda)]
            return [*(made for _, made in expression.bindings if isinstance(made, s.Construct)), expression.body]
        if isinstance(expression, s.Apply):
            self.used.append(expression.function)
        elif isinstance(expression, s.ForeignCall):
            self.used.append(expression.target)
        self.used += expression.arguments
        return []
