"""One schema for every setting, shared by the config file, the command line and Python."""
