# The operators of experiment=scienceworld. docs/belief.md explains the format, and docs/scienceworld-six.md this file.
# No condition reads `named`, the one relation that comes from the task's text: every task has the same mask.
version: 1

kinds:
  self:
    relations:
      can_teleport: {decay: 1}
      inventory_known: {hidden: true, decay: 0.98, text: knows what is in the inventory}
      has_focus: {text: has focused on something}
      carries_focus: {text: carries the thing in focus}
      travelled: {decay: 1, text: has gone to another room}
      fetched: {decay: 1, text: has picked something up}
      placed: {decay: 1, text: has put something in a container}
  room:
    most: 10
    relations:
      here: {text: is where the agent is}
      visited: {text: was visited}
      named: {text: is named in the task}
      door: {text: is next door}
      door_open: {stated: true, text: has a door that is open}
      distance: {type: number, hidden: true}
      adjacent: {hidden: true}
  thing:
    most: 72
    listed_by: self.inventory_known
    relations:
      here: {text: is within reach}
      held: {hidden: true, decay: 0.998, text: is in the inventory}
      named: {text: is named in the task}
      focused: {text: is in focus}
      bears_focus: {text: holds the thing in focus}
      container: {decay: 1, text: is a container}
      receives: {text: can take things}
      filled: {stated: true, decay: 0.995, text: contains something}
      several: {decay: 0.995, text: contains several things}
      wet: {decay: 0.995, text: contains a fluid}
      openable: {decay: 1, text: can be opened}
      closed: {stated: true, decay: 0.995, text: is closed}
      device: {decay: 1, text: is a device}
      "on": {stated: true, decay: 0.995, text: is turned on}
      burning: {text: is on fire}
      wired: {text: is connected}
      fixed: {text: cannot be moved}
      fluid: {text: is a fluid}
      vessel: {text: is a vessel}
      tool: {text: is a tool}
      spade: {text: can dig}
      ground: {text: can be dug}
      edible: {text: can be eaten}
      readable: {text: can be read}
      flushable: {text: can be flushed}
      tap: {text: has a tap}
      examined: {hidden: true, decay: 0.99, text: was looked at}
  terminal:
    most: 40
    relations:
      on_wire: {text: is the end of a wire}
      connected: {text: is connected}
      named: {text: is named in the task}

goals:
  solve: {text: carry out the task, reached: [self.placed], served_by: [move]}
  # These three are for hindsight.
  travel: {text: go to another room, reached: [self.travelled]}
  fetch: {text: pick something up, reached: [self.fetched]}
  attend: {text: focus on something, reached: [self.has_focus]}

execute:
  wait:
  wait_long:
  look_around:
  go:
    arguments: {to: room}
    needs: [to.door, to.door_open]
    effects: [to.here, self.travelled]
  teleport:
    arguments: {to: room}
    needs: [self.can_teleport, not to.here]
    effects: [to.here, self.travelled]
  open:
    variants:
      # Also a door that is open already. That does no harm, and the gold paths do it at every door.
      door: {arguments: {to: room}, needs: [to.door], effects: [to.door_open]}
      thing: {arguments: {it: thing}, needs: [it.here, it.closed], effects: [not it.closed]}
  close:
    variants:
      door: {arguments: {to: room}, needs: [to.door, to.door_open], effects: [not to.door_open]}
      thing: {arguments: {it: thing}, needs: [it.here, it.openable, not it.closed], effects: [it.closed]}
  focus:
    arguments: {it: thing}
    needs: [it.here]
    effects: [it.focused]
    risky: true
  pick_up:
    arguments: {it: thing}
    needs: [it.here, not it.held, not it.fixed, not it.fluid]
    effects: [it.held, self.fetched]
  put_down:
    arguments: {it: thing}
    needs: [it.here, it.held, not it.fluid]
    effects: [not it.held]
  move:
    arguments: {it: thing, other: thing}
    needs: [other.here, other.receives]
    effects: [self.placed]
    variants:
      held: {needs: [it.here, it.held, not it.fluid], scene: [it.held]}
      focused: {needs: [it.here, it.focused, not it.fixed, not it.fluid], scene: [it.focused]}
  pour:
    arguments: {it: thing, other: thing}
    needs: [it.held, it.vessel, it.filled, not it.closed, other.here, other.receives]
    variants:
      vessel: {needs: [other.vessel]}
      drain: {needs: [other.tap]}
  dunk:
    arguments: {it: thing, other: thing}
    needs: [it.held, it.vessel, not it.filled, not it.closed, other.here, other.receives, other.wet]
  mix:
    arguments: {it: thing}
    needs: [it.here, it.vessel, it.several]
  activate:
    arguments: {it: thing}
    needs: [it.here, it.device, not it.on]
  deactivate:
    arguments: {it: thing}
    needs: [it.here, it.device, it.on]
  use:
    arguments: {it: thing, other: thing}
    needs: [it.held, other.here]
    variants:
      tool: {needs: [it.tool]}
      dig: {needs: [it.spade, other.ground]}
  eat: {arguments: {it: thing}, needs: [it.here, it.edible]}
  read: {arguments: {it: thing}, needs: [it.here, it.readable]}
  flush: {arguments: {it: thing}, needs: [it.here, it.flushable]}
  connect:
    arguments: {end: terminal, onto: terminal}
    needs: [end.on_wire, not end.connected, not onto.connected]
    effects: [end.connected, onto.connected]
  disconnect:
    arguments: {it: thing}
    needs: [it.here, it.wired]
    effects: [not it.wired]

queries:
  inventory: {cost: 0.05, settles: [self.inventory_known, thing.held]}
  look_at: {cost: 0.03, priority: 2, arguments: {it: thing}, needs: [it.here, it.focused], settles: [it.examined]}
  probe_pre: {cost: 0.10, level: 1, arguments: {it: operator}, needs: [it.doubted], settles: [it.ready]}
  probe_all_pre: {cost: 0.20, level: 1, arguments: {it: operator}, needs: [it.doubted], settles: [it.gaps]}
  relation_between: {cost: 0.08, priority: 2, arguments: {to: room}, needs: [not to.here, to.visited], settles: [to.distance, to.adjacent]}
  failure_reason: {cost: 0.15, level: 1, needs: [self.failed], settles: [self.failure_foreseen]}
  resolve_conflict: {cost: 0.12, level: 3, needs: [self.conflicted], settles: [self.resolved]}
  fusion_summary: {cost: 0.10, level: 3, priority: 2, settles: [self.coherence]}

macros:
  enter:
    cost: 2
    arguments: {to: room}
    needs: [not to.door_open]
    chain: [open/door, go]
  carry:
    cost: 2
    arguments: {it: thing, to: room}
    chain: [pick_up, teleport]
    variants:
      itself: {needs: [it.focused]}
      vessel: {needs: [it.bears_focus, it.vessel]}
  load:
    cost: 3
    arguments: {it: thing, other: thing}
    needs: [it.held, other.here, other.device, other.container, not other.on, not other.tap]
    chain: ["open_other?", move/held, start_other]
  fill:
    cost: 4
    arguments: {it: thing, other: thing}
    needs: [it.vessel, other.tap]
    chain: [move/held, start_other, stop_other, take_back]
  measure:
    cost: 2
    arguments: {it: thing, other: thing}
    needs: [it.tool, other.focused]
    chain: [pick_up, use/tool]

links:
  open_other: {arguments: {other: thing}, needs: [other.here, other.closed], effects: [not other.closed, other.receives]}
  start_other: {arguments: {other: thing}, needs: [other.here, other.device], effects: [other.on]}
  stop_other: {arguments: {other: thing}, needs: [other.here, other.on], effects: [not other.on]}
  take_back: {arguments: {it: thing}, needs: [it.here], effects: [it.held]}
