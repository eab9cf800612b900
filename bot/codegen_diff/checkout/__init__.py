"""Two sides from git. The user's checkout is only ever read."""
