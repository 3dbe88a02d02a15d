"""Sources, and the cited pages that are compiled from them."""
