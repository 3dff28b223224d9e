"""Rules from normal class densities, and the statistics that go with them."""
