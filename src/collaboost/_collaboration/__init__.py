"""The paper's two ways for members to exchange rows. docs/method.md gives the steps."""
