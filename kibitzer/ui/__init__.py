"""The local site and the offline page."""
