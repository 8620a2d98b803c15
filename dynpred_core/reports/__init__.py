"""Self-contained HTML pages to print or send."""
