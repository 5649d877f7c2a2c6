"""Looks at the HTML reports in a real browser."""
