"""Wire formats in, one model out. Nothing past this package knows an API version."""
