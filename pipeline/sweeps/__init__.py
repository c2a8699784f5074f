"""Many runs at once, through Hydra's sweepers and launchers, and the page that compares them."""
