"""Reading the user's data: any kind of frame, and its columns as numbers or factors."""
