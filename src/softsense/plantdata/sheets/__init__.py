"""Any file or pandas table, as sheets of headed columns."""
