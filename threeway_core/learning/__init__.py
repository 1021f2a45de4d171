"""What learned kinds share: their training sets, and how those are encoded."""
