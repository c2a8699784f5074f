"""The built-in environments. They use the contract, the adapters and the belief as a user's code would."""
