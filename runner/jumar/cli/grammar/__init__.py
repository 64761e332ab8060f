"""What may be typed. It imports nothing heavy, so that `--help` and Tab are immediate."""
