"""The tag head, which finds every answer, each of one or more fragments."""
