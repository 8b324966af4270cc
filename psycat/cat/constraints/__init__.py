"""Content constraints, and the search that keeps every test able to meet them."""
