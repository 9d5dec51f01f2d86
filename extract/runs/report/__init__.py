"""Terminal, Markdown and HTML output."""
