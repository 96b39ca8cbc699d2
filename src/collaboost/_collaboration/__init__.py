"""Ways for members to exchange rows: the paper's two, and one of ours."""
