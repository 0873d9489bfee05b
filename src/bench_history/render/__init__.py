"""Reports as text, Markdown, JSON, CSV, JUnit and HTML. Renderers format, and never compute."""
