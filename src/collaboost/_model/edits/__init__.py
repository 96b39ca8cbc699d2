"""New models from old ones. Each edit leaves a sentence in the model's `info`."""
