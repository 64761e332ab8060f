"""Where the files and refs of a Delivery are, and the making of its worktree. Admission and Custody share it."""
