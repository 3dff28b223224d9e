"""What a fitting function was given: its method and its other arguments."""
