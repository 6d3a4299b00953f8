"""macOS on Apple silicon. It is written from the system's documentation and headers, and tested against a mock.

Code is written to ordinary pages, which are then made executable. `MAP_JIT` is only for pages that are both at once,
and would not let the guard take execution away. A Python with the hardened runtime must therefore have the
entitlement `com.apple.security.cs.allow-unsigned-executable-memory`.
"""
