"""Goal filters, one module or package per method."""
