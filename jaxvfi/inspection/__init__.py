"""Looking inside models: intermediates, layer tables and figures."""
