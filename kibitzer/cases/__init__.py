"""A pattern's cases: sessions written as data, each marking where the pattern fires or that it stays silent."""
