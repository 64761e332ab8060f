"""Admission: it checks a request, freezes it in a Manifest, and makes its worktree. It lies outside the Runner."""
