"""The builder's methods that compute something and have no operator. `Builder` inherits a class from each file."""
