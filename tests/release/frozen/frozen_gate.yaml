version: 1
kinds:
  self:
    relations: {bag_known: {hidden: true, decay: 0.99}, at_gate: {}, gate_open: {}, attacked: {}}
  tool:
    most: 10
    listed_by: self.bag_known
    relations: {held: {hidden: true}, sharpness: {type: number, decay: 1}}
danger: [self.attacked]
goals:
  enter: {text: open the gate, reached: [self.gate_open], served_by: [cut]}
execute:
  wait:
  approach: {needs: [not self.at_gate], effects: [self.at_gate]}
  cut:
    arguments: {blade: tool}
    needs: [blade.held, blade.sharpness > 0.5, self.at_gate]
    effects: [self.gate_open]
    risky: true
queries:
  bag: {cost: 0.05, settles: [self.bag_known, tool.held]}
macros:
  break_in: {cost: 2, chain: ["approach?", cut]}
