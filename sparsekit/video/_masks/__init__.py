"""From the residual of the background model to a foreground mask."""
