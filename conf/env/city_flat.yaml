# The flat economy: every slot is in range from the start, and a type costs and pays the same everywhere.
defaults: [city, _self_]

months: 20
max_debt: 5000.0
reward: monthly

hubs:
  industry: {radius: 1000.0}
  campus: {radius: 1000.0}

agents:
  IND: &flat
    land_gain: 0.0
    river_premium: 0.0
    buildings:
      S: {cost: 1010.0, revenue: 162.0, running_cost: 0.0, rent: 0.0, min_level: 0}
      M: {cost: 1500.0, revenue: 210.0, running_cost: 0.0, rent: 0.0, min_level: 0}
      L: {cost: 2400.0, revenue: 276.0, running_cost: 0.0, rent: 0.0, min_level: 0}
  EDU: *flat

land:
  price_cost: 0.0
  zones: []
