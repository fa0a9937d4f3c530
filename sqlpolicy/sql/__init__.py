"""SQL text to query trees: statements, front ends, dialects and limits."""
