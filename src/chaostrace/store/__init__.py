"""The ledger of labels and results, and stored traces by id."""
