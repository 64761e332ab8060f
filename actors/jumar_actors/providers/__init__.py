"""One module for each Provider. `base` says what an adapter does, and `registry` names them all."""
