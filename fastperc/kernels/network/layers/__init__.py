"""Each kind of layer, with its forward pass beside its backward pass. `table.py` says what these get and do."""
