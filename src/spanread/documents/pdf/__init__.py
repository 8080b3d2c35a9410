"""The text of PDF files and scans.

`reading` hands a file to `worker`, a process with limits on its memory and time. There, `pages`
takes each page's words from `characters`, `forms` or `ocr`, and `layout` puts them in order.
"""
