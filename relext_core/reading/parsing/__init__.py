"""PDF, DOCX, HTML and Markdown become paragraphs here, in processes that import little else."""
