"""Looks at the HTML reports and the dashboard in a real browser."""
