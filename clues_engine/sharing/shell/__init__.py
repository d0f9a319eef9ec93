"""Bash, with some of its commands placed on other hosts."""
