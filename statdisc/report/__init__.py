"""Tables as text, HTML, LaTeX, Markdown and CSV."""
