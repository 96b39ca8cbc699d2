"""All that only the paper's learners need. docs/method.md defines them."""
