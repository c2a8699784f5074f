# What experiment=minihack_hard and experiment=nethack_score add to ../hypergraph.yaml.
# The 56 actions stay the same. docs/belief.md gives the format.
version: 1
extends: true

kinds:
  self:
    relations:
      for_score: {text: plays for score}
      armour_class: {type: number}
      lead: {type: number, text: has this many experience levels more than its depth}
      seasoned: {text: is strong enough for the next level}
      too_deep: {text: is too weak for this level}
      endangered: {text: could be killed in a few turns}
      outmatched: {text: is beside a far stronger monster}
      exposed: {text: is beside a monster that ignores Elbereth}
      hunted: {text: has just seen a far stronger monster nearby}
      pursuer_speed: {type: number}
      pursuer_shoots: {text: is hunted by a monster that attacks from afar}
      rested: {text: has nearly all of its hit points}
      ailing: {text: has an illness that prayer cures}
      since_prayer: {type: number}
      provisions: {type: number}
      has_food:
      trainable: {text: can advance a skill}
      pack_known: {decay: 0.999}
      names_known: &answer {hidden: true, decay: 1}
      vegetarian: &kept {hidden: true, decay: 0.999}
      atheist: *kept
      weaponless: *kept
  here:
    relations:
      warded: {hidden: true, decay: 1, text: has Elbereth written on it}
      ward_known: *answer
      writable:
  level:
    relations:
      charted: *answer
      mines: *answer
      altar_noted: *answer
      shop_noted: *answer
      time_spent: {type: number}
  direction:
    relations:
      difficulty: {type: number}
      strongest:
      target_deadly:
      crossing:
      # While the hero is hunted, what a step this way would mean.
      in_reach: {text: is beside the pursuer}
      in_line: {text: is where the pursuer can shoot}
      away: {text: leads away from the pursuer}
      onward: {text: leads nearer the stairs or else the unexplored}
      backward:
      exits: {type: number}
      toward_meal:
      toward_way_up:
      toward_shore:
  item:
    relations:
      identified: &derived {decay: 1}
      tried: *derived
      ring: *derived
      boots: *derived
      horn: *derived
      suitable: *derived
      levitation: *derived
      freezing: *derived
      deadly: *derived
  place: # Where the policy can choose to go. Each has the flag of its own name.
    most: 5
    relations:
      reachable:
      reached:
      nearness: {type: number}
      item: *derived
      monster: *derived
      meal: *derived
      way_up: *derived
      shore: *derived

danger: [self.threatened, self.hurt, self.critical, self.weak, self.endangered]

goals:
  stairs: &informed {served_by: [get_on]}
  dive: *informed
  eat: *informed
  wear: *informed
  kill: *informed
  score: {text: score as many points as you can, served_by: [get_on]}

execute:
  engrave: {needs: [here.writable]}
  throw: # Missiles only. Every item at every target would be most of the options.
    needs: [item.held, item.missile, not item.wielded, way.target, not self.blind, not self.overloaded]
  apply:
    variants:
      aimed: {arguments: {way: direction}, needs: [item.horn]}

queries:
  look: {settles: [here.examined, here.warded, here.ward_known]}
  known: {settles: [self.discoveries, self.names_known]}
  overview: {settles: [level.levels_noted, level.charted, level.mines, level.altar_noted, level.shop_noted]}
  conduct: {settles: [self.conducts, self.vegetarian, self.atheist, self.weaponless]}

macros:
  explore_room:
    variants:
      visit: {arguments: {to: place}, chain: [approach/any]}
  recover_hp:
    variants:
      idle: {arguments: {how: manner}, chain: [rest]}
      meal: {arguments: {to: place}, needs: [to.meal, not self.threatened], chain: ["approach/any?", eat_corpse]}
  travel_stairs:
    needs: []
    variants:
      on_foot: {needs: [level.stairs_reachable, not self.levitating]}
      floating: {needs: [level.stairs_reachable, self.levitating]}
      retreat: {arguments: {to: place}, needs: [to.way_up], chain: ["approach/way_up?", upstairs]}
  equip_fight:
    variants:
      train: {arguments: {how: manner}, chain: [train]}

links:
  # Nothing performs this one. Its preconditions are what the hero must know to be confident.
  get_on: {needs: [self.pack_known, self.names_known, here.ward_known, level.charted]}
  approach:
    arguments: {to: place}
    needs: [to.reachable, not to.reached, not self.overloaded, not self.swallowed]
    effects: ["to.reached?"]
    variants:
      any:
      way_up: {effects: ["here.stairs_up?"]}
  eat_corpse: {arguments: {to: place}, needs: [to.meal, to.reached, not self.satiated, not self.levitating]}
  rest:
  train: {needs: [self.trainable]}
