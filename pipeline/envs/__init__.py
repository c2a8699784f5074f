"""The vectorised environment interface, its optional protocols, and adapters from and to Gymnasium and PettingZoo."""
