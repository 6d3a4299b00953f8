"""The intermediate representation: types, operations, the graph and the module that holds it."""
