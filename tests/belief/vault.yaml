version: 1
kinds:
  self:
    relations:
      pockets_known: {hidden: true}
      rested: {hidden: true, decay: 0.5}
      at_door:
      door_open:
      outside:
      alarm:
  thing:
    most: 3
    listed_by: self.pockets_known
    relations:
      held: {hidden: true}
      key: {decay: 1}
      distance: {type: number, hidden: true}
      adjacent: {hidden: true}
danger: [self.alarm]
goals:
  escape:
    text: get out of the vault
    reached: [self.outside]
    served_by: [unlock, leave, wait]
    subgoals: [open]
  open: {text: open the door, reached: [self.door_open]}
execute:
  wait:
  walk: {needs: [not self.at_door], effects: [self.at_door]}
  unlock:
    arguments: {tool: thing}
    needs: [tool.held, tool.key, self.at_door, not self.door_open]
    scene: [tool.held, tool.key]
    effects: [self.door_open]
    risky: true
  leave: {needs: [self.door_open], effects: [self.outside]}
queries:
  pockets: {cost: 0.05, settles: [self.pockets_known, thing.held]}
  mirror: {cost: 0.03, priority: 2, settles: [self.rested]}
  probe_pre: {cost: 0.1, level: 1, arguments: {it: operator}, needs: [it.doubted], settles: [it.ready]}
  probe_all_pre: {cost: 0.2, level: 1, arguments: {it: operator}, needs: [it.doubted], settles: [it.gaps]}
  failure_reason: {cost: 0.15, level: 1, needs: [self.failed], settles: [self.failure_foreseen]}
  relation_between: {cost: 0.08, arguments: {it: thing}, settles: [it.distance]}
  resolve_conflict: {cost: 0.12, level: 3, needs: [self.conflicted], settles: [self.resolved]}
  fusion_summary: {cost: 0.1, level: 3, priority: 2, settles: [self.coherence]}
macros:
  break_out: {cost: 3, chain: ["walk?", unlock, leave]}
