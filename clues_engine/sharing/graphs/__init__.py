"""Planning task graphs on a site, and running them."""
