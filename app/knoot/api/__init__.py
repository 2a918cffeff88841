"""The daemon's API: a request struct and a result struct for each operation, and one client.

`operations` lists them all, with who may call each. A command imports only `client` and the module
of its own subject, which keeps its start quick.
"""
