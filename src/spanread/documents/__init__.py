"""The text and structure of a file: plain text, PDF, Word and HTML."""
