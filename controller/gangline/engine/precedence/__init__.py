"""Who goes before whom, and who may evict whom."""
