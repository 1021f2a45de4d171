"""Self-contained HTML pages: the report, and a backtest's curve."""
