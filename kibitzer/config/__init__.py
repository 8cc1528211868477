"""Configuration files and project trust."""
