# The spatial economy. Distances are in map units of 2 m; positions are in the slot file's coordinates.
class: pipeline.games.city:City

months: 30
max_picks: 5            # builds in one decision
same_month: false       # true: every agent acts in every month; false: they take months in turn
max_debt: 0.0           # how far below zero a build may take a budget
spacing: 0.0            # the least distance between two buildings
central_critic: true    # false: the critic sees only the acting agent

reward: npv             # npv, cash_flow or monthly
reward_scale: 500.0     # money per unit of reward
reward_clip: 5.0        # monthly only
debt_penalty_coef: 0.1  # the share of its debt that an agent's score loses at each of its decisions
size_bonus: false       # monthly only: add each new building's types.*.bonus
pick_weight: 1.0        # npv only: the k-th pick of a step counts pick_weight^(k-1) times

slots: null             # a file of x, y[, angle[, level]]; null generates a map from each seed
river: null             # with slots: a GeoJSON file, a file of x, y, or [[x, y], ...]
extent: null            # with slots: [least x, least y, most x, most y]; null is the slots' own
unit: null              # with slots: metres per coordinate; null is 2, or what fits the extent to the map
standing: []            # such as {agent: IND, type: S, slot: 0}, or position: [x, y] in place of slot

hubs:                   # the range is radius + growth * (month - first_month); a null position is chosen for you
  industry: {position: null, first_month: 0, radius: 5.0, growth: 1.5}
  campus: {position: null, first_month: 0, radius: 5.0, growth: 1.5}

types:                  # in the order of the action layout; `requires` names a type that the agent must own
  S: {requires: null, bonus: 0.0}
  M: {requires: null, bonus: 300.0}
  L: {requires: null, bonus: 800.0}

agents:                 # in the order of play
  IND:
    hub: industry
    budget: 15000.0
    crosses_river: false  # true: it also builds off its hub's bank
    land_gain: 0.25       # income is multiplied by 1 + land_gain * land price
    river_premium: 0.2    # the share of gross revenue that is added at the water's edge
    id_rank: 1            # plans number the types agent by agent, lowest rank first
    buildings:
      S: {cost: 900.0, revenue: 180.0, running_cost: 100.0, rent: -25.0, min_level: 3}
      M: {cost: 1500.0, revenue: 320.0, running_cost: 180.0, rent: -45.0, min_level: 4}
      L: {cost: 2400.0, revenue: 520.0, running_cost: 300.0, rent: -70.0, min_level: 5}
  EDU:
    hub: campus
    budget: 10000.0
    crosses_river: false
    land_gain: 0.1
    river_premium: 0.15
    id_rank: 0
    buildings:
      S: {cost: 700.0, revenue: 140.0, running_cost: 70.0, rent: 25.0, min_level: 0}
      M: {cost: 1200.0, revenue: 260.0, running_cost: 120.0, rent: 45.0, min_level: 0}
      L: {cost: 1900.0, revenue: 420.0, running_cost: 190.0, rent: 70.0, min_level: 0}

land:
  price_cost: 11.0             # a building's cost gains price_cost * round(10 + 90 * land price)
  price_sigma: 16.0            # the land price falls from 1 at a hub to 0.1, as a Gaussian
  river_halving_metres: 120.0  # the river premium halves over this distance
  zones:                       # by distance to the nearest hub; nothing is added beyond the last
    - {reach: 20.0, cost: 200.0, revenue: 80.0}
    - {reach: 50.0, cost: 100.0, revenue: 40.0}

generator:
  slots_per_hub: 100
  reach: 32.0                      # slots lie within this of their hub on either axis
  hub_distance: [40.0, 50.0]
  level_shares: [0.74, 0.1, 0.16]  # of levels 3, 4 and 5

rent_transfer:          # each payer's building pays rate * cost * exp(-d / distance) a month,
  enabled: false        # where d is its distance to the receiver's nearest building
  payer: IND
  receiver: EDU
  rate: 0.03
  distance: 10.0

solver:                 # the bound stops at either limit, and never by the clock
  gap: 0.004
  nodes: 300
  tight_variables: 5000  # a larger program plans on a shortlist of slots, under a looser bound
  max_variables: 50000   # a larger one is refused
