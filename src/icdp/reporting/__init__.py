"""Results to a page, to tables and to GIFs."""
