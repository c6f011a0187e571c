"""Pages, charts, tables and wording. A report is one HTML file that needs no network."""
