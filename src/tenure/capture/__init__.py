"""What the agent's side and the server both need: projects, redaction and transcript readers.

The hook imports this package on the agent's turn, so it uses the standard library only.
"""
