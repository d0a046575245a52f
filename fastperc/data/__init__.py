"""From what users pass to checked blocks of rows; the statistics of their columns, and the scaler."""
