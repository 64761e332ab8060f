"""What a Runner is made from, and what jumar.toml says."""
