"""Calls between Python and STG."""
