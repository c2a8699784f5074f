# The spatial economy with its three optional rules on. Rent transfer leaves it without a solver's bound.
defaults: [city, _self_]

spacing: 5.0
types:
  L: {requires: M}
rent_transfer:
  enabled: true
