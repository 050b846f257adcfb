"""Each check learns what is normal from clean runs, and reports what departs from it."""
