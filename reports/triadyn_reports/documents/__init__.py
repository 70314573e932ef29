"""Documents that are built once and written as text, Markdown, LaTeX or HTML."""
