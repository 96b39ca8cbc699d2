"""The commands. Heavy imports wait inside them, so that --help is quick."""
