"""For researchers: intermediates, layer tables, figures and standalone programs."""
