"""Tables of results, as text, HTML, LaTeX, Markdown, CSV, Excel and Word."""
