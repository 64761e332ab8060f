"""`interface` says what a Provider does, `catalog` names them all, and `adapter` fits a program."""
