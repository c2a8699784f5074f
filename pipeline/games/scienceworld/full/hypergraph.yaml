# The operators of experiment=scienceworld_all. docs/belief.md explains the format, and docs/scienceworld.md this file.
# No precondition on a thing reads what the task says of it, so the mask never points to an answer.
version: 1

kinds:
  self:
    relations:
      # Each of these three is unknown while a query could tell something new, and true otherwise.
      texts_read: {hidden: true, decay: 1}
      temperature_known: {hidden: true, decay: 1}
      time_known: {hidden: true, decay: 1}
      noticed: {text: just saw a change in something that the task mentions}
      unsearched: {text: knows of a room or a container that it has not seen into}
      spare_wire: {text: has a free wire within reach}
      circuit_closed: {text: has wired things into a loop}
      circuit_live: {text: sees a wired thing turned on}
      recipe_read:
      recipe_complete: {text: has all ingredients in one vessel}
      focus_changed: {text: saw the thing in focus change its state or stage}
      trend: {type: number, text: saw the temperature rise}
      offspring: {text: saw a second generation}
      offspring_stage: {type: number, text: saw it reach this stage of life}
      offspring_described: {type: number, text: saw this share of it show a trait that the task mentions}
  room:
    most: 10
    relations:
      here:
      visited:
      door: {text: is next door}
      door_open: {stated: true, text: has a door that is open}
      holds_named: {decay: 0.995}
      holds_ingredient: {decay: 0.995}
      holds_focus: {decay: 0.995}
  thing:
    most: 400
    relations:
      # Where it is.
      here: {text: is within reach}
      held: {text: is in the inventory}
      inside: {text: is in or on another thing}
      # What the description shows.
      container: {decay: 1}
      receives: {text: can take things}
      filled: {stated: true, text: contains something}
      several:
      wet: {text: contains a fluid}
      openable: {decay: 1}
      closed: {stated: true, text: is closed}
      device: {decay: 1}
      "on": {stated: true, text: is turned on}
      burning:
      # What the name implies.
      fixed: {decay: 1}
      fluid:
      gas:
      vessel: {decay: 1}
      thermometer: {decay: 1}
      lighter: {decay: 1}
      clock: {decay: 1}
      spade: {decay: 1}
      ground: {decay: 1}
      readable: {decay: 1}
      tap: {decay: 1}
      component: {decay: 1, text: has an anode and a cathode}
      wire: {decay: 1}
      staged: {text: is in a stage of life}
      stage: {type: number}
      next_stage: {text: is in the earliest stage after the one in focus}
      # What the task and the recipe say of it.
      named: {decay: 1}
      kin: {decay: 1, text: is of a kind that the task mentions}
      described: {decay: 1, text: has a trait that the task mentions}
      bound: {type: number, decay: 1, text: is for values above a threshold}
      fits: {type: number, text: is for values like the latest reading}
      ingredient: {text: is an ingredient that is still missing}
      holds_named:
      holds_kin:
      holds_ingredient:
      gathered: {type: number, text: holds this share of the ingredients}
      # What the agent has done with it, and found out.
      focused:
      bears_focus:
      at_hand: {text: was the last to be picked up or focused on}
      loose_end: {text: is where the next wire starts}
      wirable: {text: can take the other end of that wire}
      wired:
      broken: {decay: 1}
      newborn: {decay: 1, text: appeared while the agent watched}
      was_focused: {decay: 1}
      placed: {decay: 1}
      received: {decay: 1}
      touched: {decay: 0.7}
      temperature: {type: number, hidden: true, decay: 0.9}
      time: {type: number, hidden: true, decay: 1}
      speed: {type: number, decay: 1, text: let something slide at this speed}
      timed: {decay: 1}
      fastest: {decay: 1}
      slowest: {decay: 1}

goals:
  solve: {text: carry out the task, served_by: [conclude]}

execute:
  wait:
  wait_long:
  travel: {arguments: {to: room}, needs: [not to.here]}
  close:
    variants:
      door: {arguments: {to: room}, needs: [to.door, to.door_open]}
      thing: {arguments: {it: thing}, needs: [it.here, it.openable, not it.closed]}
  open: {arguments: {it: thing}, needs: [it.here, it.closed]}
  focus: {arguments: {it: thing}, needs: [it.here], risky: true}
  pick_up:
    arguments: {it: thing}
    needs: [it.here, not it.fixed, not it.fluid]
    variants:
      lying: {needs: [not it.held]}
      carried: {needs: [not it.at_hand]}
  put_down: {arguments: {it: thing}, needs: [it.here, it.held, not it.inside]}
  move:
    arguments: {it: thing, other: thing}
    needs: [it.at_hand, it.here, not it.fluid, other.here, other.receives]
  pour:
    arguments: {it: thing, other: thing}
    needs: [it.at_hand, it.here, it.vessel, it.filled, other.here, other.receives, other.vessel]
  dunk:
    arguments: {it: thing, other: thing}
    needs: [it.at_hand, it.here, it.vessel, not it.wet, other.here, other.receives, other.wet, not other.vessel]
  mix: {arguments: {it: thing}, needs: [it.here, it.vessel, it.several]}
  activate: {arguments: {it: thing}, needs: [it.here, it.device, not it.on, not it.broken]}
  deactivate: {arguments: {it: thing}, needs: [it.here, it.device, it.on]}
  use:
    arguments: {it: thing, other: thing}
    needs: [it.here, other.here]
    variants:
      dig: {needs: [it.spade, other.ground]}
      light: {needs: [it.lighter, it.held, other.at_hand]}
  connect:
    cost: 2
    arguments: {it: thing, other: thing}
    needs: [self.spare_wire, it.loose_end, it.here, other.here, other.wirable]
  disconnect: {arguments: {it: thing}, needs: [it.here, it.wired]}

queries:
  read: {cost: 0.03, arguments: {it: thing}, needs: [it.here, it.readable], settles: [self.texts_read]}
  measure:
    cost: 0.05
    arguments: {it: thing, other: thing}
    needs: [it.thermometer, it.held, other.here, other.focused]
    settles: [self.temperature_known]
  look_at: {cost: 0.03, arguments: {it: thing}, needs: [it.here, it.clock, it.held], settles: [self.time_known]}

macros:
  watch: {cost: 8, chain: [wait, wait_on*, wait_on*, wait_on*]}
  watch_long: {cost: 4, chain: [wait_long, wait_long_on*]}
  search: {cost: 8, chain: [seek, seek_on*, seek_on*, seek_on*]}
  shut_doors: {cost: 2, chain: [close/door+]}
  load:
    cost: 3
    arguments: {it: thing, other: thing}
    needs: [it.at_hand, it.here, it.vessel, other.here, other.container, other.fixed, not other.tap, not other.broken]
    chain: ["open_other?", move, "start_other?"]
  fill:
    cost: 4
    arguments: {it: thing, other: thing}
    needs: [it.at_hand, it.here, it.vessel, other.here, other.tap, not other.broken]
    chain: [move, "start_other?", "stop_other?", take_back]

links:
  # Nothing performs this one. Its preconditions are what the agent must know to be confident.
  conclude: {needs: [self.texts_read, self.temperature_known, self.time_known]}
  wait_on: {needs: [not self.noticed]}
  wait_long_on: {needs: [not self.noticed]}
  seek: {needs: [self.unsearched]}
  seek_on: {needs: [self.unsearched, not self.noticed]}
  open_other: {arguments: {other: thing}, needs: [other.here, other.closed], effects: [other.receives]}
  start_other: {arguments: {other: thing}, needs: [other.here, other.device, not other.on]}
  stop_other: {arguments: {other: thing}, needs: [other.here, other.on]}
  take_back: {arguments: {it: thing}, needs: [it.here]}
