"""Adds to the listing what the code has gained. It never drops a line."""

from tests.surface import listing

listed, offered = listing.listed(), listing.offered()
listing.write(listing.merged(listed, offered))
print(f"Added {len(listing.lacking(listed, offered))} lines to {listing.PATH}")
