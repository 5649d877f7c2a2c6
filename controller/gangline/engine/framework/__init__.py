"""Loads the plugins and calls their hooks, so that a faulty one harms as few groups as possible."""
