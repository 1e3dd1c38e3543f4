"""`toolsync run`: the loop, and what it shows of itself through logs, metrics, a page and notices."""
